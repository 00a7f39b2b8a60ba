// Latency over time, its distribution, and the percentiles of each name.

const chartHeight = 250;
const dotRadius = 4;
const plot = {left: 52, right: 12, top: 14, bottom: chartHeight - 24};

const linearScale = (from, to, start, end) => (value) => start + (end - start) * shareOf(value - from, to - from);

function logScale(from, to, start, end) {
  const scale = linearScale(Math.log(from), Math.log(to), start, end);
  return (value) => scale(Math.log(Math.max(value, from)));
}

// Powers of ten, with 2 and 5 between them where the range is narrow.
function logTicks(from, to, most) {
  const within = (factors) => Array.from({length: 20}, (_, power) => factors.map((factor) => factor * 10 ** power))
    .flat().filter((value) => value >= from && value <= to);
  if (within([1, 2, 5]).length <= most) return within([1, 2, 5]);
  const powers = within([1]);
  return powers.filter((_, index) => index % Math.ceil(powers.length / most) === 0);
}

function levelLine(y, text, width) {
  return [
    shape('line', {class: 'grid', x1: plot.left, x2: width - plot.right, y1: y, y2: y}),
    shape('text', {x: plot.left - 6, y: y + 4, 'text-anchor': 'end'}, text),
  ];
}

function axisMark(x, text, width) {
  return [
    shape('line', {class: 'grid', x1: x, x2: x, y1: plot.bottom, y2: plot.bottom + 5}),
    shape('text', {x: Math.min(x, width - 3.5 * text.length), y: plot.bottom + 18, 'text-anchor': 'middle'}, text),
  ];
}

const column = (from, to, top, options) =>
  shape('rect', {x: from, width: Math.max(to - from, 0.5), y: top, height: Math.max(plot.bottom - top, 0), ...options});

// The one that holds for every slow request, if they differ by too little to see.
function commonThreshold() {
  const thresholds = report.names.filter((name) => name.slow > 0).map((name) => name.threshold);
  return thresholds.length > 0 && Math.max(...thresholds) <= 1.1 * Math.min(...thresholds) ? thresholds[0] : null;
}

// Columns and dashes, because lines would fill the chart where stalls and calm periods alternate.
function periodMarks(periods, x, y) {
  const outline = (figure) => periods
    .map((each) => `M${x(each.from)} ${plot.bottom}V${y(each[figure])}H${x(each.to)}V${plot.bottom}z`).join('');
  return [
    ['max', 'p99'].map((figure) => shape('path', {class: figure, d: outline(figure)})),
    shape('path', {class: 'p50', d: periods.map((each) => `M${x(each.from)} ${y(each.p50)}H${x(each.to)}`).join('')}),
  ];
}

function requestDot(request, x, y) {
  const cause = request.causes[0];
  return shape('circle', {
    class: 'dot', cx: x(request.arrival), cy: y(request.latency), r: dotRadius, style: toneOf(cause?.rank ?? null),
    'data-id': request.id,
    onclick: () => openRequest(request),
    tip: () => [`${request.name} ${request.id}: ${durationText(request.latency)}`, cause && `mostly ${cause.name}`],
  });
}

function markDots() {
  const listed = new Set(requestsDelayedBy(chosen.rank).map((request) => request.id));
  for (const dot of document.querySelectorAll('.dot')) {
    dot.classList.toggle('filtered', !listed.has(dot.dataset.id));
    dot.setAttribute('aria-current', dot.dataset.id === chosen.request?.id);
  }
}

function overTimeChart(width) {
  const {start, period} = report.charts;
  const end = start + period * report.charts.periods.length;
  const periods = report.charts.periods
    .map(([count, p50, p99, max], index) =>
      ({index, from: start + index * period, to: start + (index + 1) * period, count, p50, p99, max}))
    .filter((each) => each.count > 0);
  const least = Math.max(1, Math.min(...periods.map((each) => each.p50), ...requests.map((each) => each.latency)) / 2);
  const most = Math.max(2, ...periods.map((each) => each.max)) * 1.5;
  const x = linearScale(start, end, plot.left + dotRadius, width - plot.right);
  const y = logScale(least, most, plot.bottom, plot.top);
  const threshold = commonThreshold();
  const describe = (each) => [
    `${countText(each.count, 'request')} in ${durationText(period)} from ${momentText(each.from)}`,
    `p50 ${durationText(each.p50)}, p99 ${durationText(each.p99)}, max ${durationText(each.max)}`,
  ];
  return shape('svg', {class: 'chart', width, height: chartHeight, role: 'img', 'aria-label': 'Latency over time'},
    logTicks(least, most, 7).map((value) => levelLine(y(value), durationText(value), width)),
    timeTicks(start, end, width / 90).map(({time, text}) => axisMark(x(time), text, width)),
    periodMarks(periods, x, y),
    threshold > least && threshold < most &&
      shape('line', {class: 'threshold', x1: plot.left, x2: width - plot.right, y1: y(threshold), y2: y(threshold)}),
    periods.map((each) => column(x(each.from), x(each.to), plot.top, {class: 'target', tip: () => describe(each)})),
    requests.map((request) => requestDot(request, x, y)).reverse());
}

// The counts are on a log scale too, or the tail would not show.
function distributionChart(width) {
  const bars = report.charts.bars.map(([from, to, count, slow]) => ({from, to, count, slow}))
    .filter((bar) => bar.count > 0);
  const least = Math.max(1, bars[0].from / 1.5);
  const most = Math.max(bars[0].to, bars.at(-1).to, bars.at(-1).from, 2) * 1.5;
  const tallest = Math.max(2, ...bars.map((bar) => bar.count)) * 1.2;
  const x = logScale(least, most, plot.left, width - plot.right);
  const y = logScale(0.6, tallest, plot.bottom, plot.top);
  const shortCount = new Intl.NumberFormat('en-US', {notation: 'compact'});
  const describe = (bar) => [
    `${durationText(bar.from)} to ${durationText(bar.to)}`,
    countText(bar.count, 'request') + (bar.slow > 0 ? `, ${countText(bar.slow)} slow` : ''),
  ];
  return shape('svg', {class: 'chart', width, height: chartHeight, role: 'img', 'aria-label': 'Requests by latency'},
    logTicks(1, tallest, 7).map((value) => levelLine(y(value), shortCount.format(value), width)),
    logTicks(least, most, width / 65).map((value) => axisMark(x(value), durationText(value), width)),
    bars.map((bar) => [
      bar.slow < bar.count && column(x(bar.from), x(bar.to) - 0.7, y(bar.count), {}),
      bar.slow > 0 && column(x(bar.from), x(bar.to) - 0.7, y(bar.slow), {class: 'slow'}),
      column(x(bar.from), x(bar.to), plot.top, {class: 'target', tip: () => describe(bar)}),
    ]));
}

// Drawn at its real size, so that its text does not shrink with the window.
function keepDrawn(container, chart) {
  let drawnWidth = 0;
  const draw = () => {
    if (container.clientWidth === drawnWidth) return;
    drawnWidth = container.clientWidth;
    replace(container, chart(drawnWidth));
    markDots();
  };
  container.style.height = `${chartHeight}px`;
  draw();
  new ResizeObserver(draw).observe(container);
}

function drawLatency() {
  replace(byId('names'),
    table(['Request', '#count', '#p50', '#p99', '#p99.9', '#max', '#handler p99.9', '#slow over', '#slow', '#delay'],
      report.names.map((name) => [
        name.name, countText(name.count),
        ...[name.p50, name.p99, name.p999, name.max, name.handlerP999, name.threshold].map(durationText),
        countText(name.slow), delayShareText(name.delay),
      ])),
    report.nameCount > report.names.length && element('p', {class: 'quiet small'},
      `Left out: ${countText(report.nameCount - report.names.length, 'more name')}. --json lists all.`));
  keepDrawn(byId('over-time'), overTimeChart);
  keepDrawn(byId('distribution'), distributionChart);
  watchChoice(markDots);
}
