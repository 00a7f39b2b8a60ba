// The chosen request: what it was doing, whom it waited for, and that culprit's calls, all on one scale.

const leastCodeShare = 0.003; // of the request's time

// Neighbours with the same key become one, which keeps the other fields of the first.
function joinSpans(spans, keyOf) {
  const joined = [];
  for (const span of spans) {
    if (joined.length === 0 || keyOf(joined.at(-1)) !== keyOf(span)) joined.push({...span, isMixed: false});
    joined.at(-1).end = span.end;
    joined.at(-1).isMixed ||= span.merged > 1;
  }
  return joined;
}

function laneBlock(request, {start, end, depth = 0, rank = null}, label, {faint = false, lines = [label]} = {}) {
  const place = (time) => Math.min(1, Math.max(0, shareOf(time, request.length)));
  const classes = ['block', faint && 'faint', start < 0 && 'starts-earlier', end > request.length && 'ends-later'];
  return element('div', {
    class: present(classes).join(' '),
    style: {...toneOf(rank), ...blockPlace(place(start), place(end) - place(start), depth)},
    tip: () => [lines, `${durationText(end - start)}, from ${durationText(start)}`],
  }, element('span', {class: 'clipped'}, label));
}

function lane(label, blocks, {rows = 1, kind = ''} = {}) {
  return blocks.length > 0 && [
    element('span', {class: 'quiet'}, label),
    element('div', {class: `lane ${kind}`, style: {'min-height': `${rows * rowHeight - 2}px`}}, blocks),
  ];
}

const culpritText = (span) => `${span.name}: ${span.part}`;
const mergedText = (span) => (span.merged > 1 ? `${countText(span.merged, 'short step')}, mostly ` : '');

function lanes(request) {
  const ticks = timeTicks(0, request.length, 8).filter(({time}) => time < 0.94 * request.length);
  const blocks = (keyOf, make) => joinSpans(request.spans, keyOf).map(make);
  const codeKey = (span) => [span.rank, span.code].join();
  return element('div', {class: 'lanes'},
    lane('', ticks.map(({time, text}) =>
      element('span', {class: 'tick', style: {left: cssPercent(shareOf(time, request.length))}}, text))),
    lane('The request was', blocks((span) => span.stance,
      (span) => laneBlock(request, {...span, rank: null}, span.stance))),
    lane('The cause', blocks((span) => span.rank + culpritText(span),
      (span) => laneBlock(request, span, (span.isMixed ? 'mostly ' : '') + culpritText(span)))),
    lane('Its code', present(blocks(codeKey, (span) =>
      span.code.length > 0 && span.end - span.start >= leastCodeShare * request.length &&
      laneBlock(request, span, span.code.join(' < '), {faint: true, lines: span.code})))),
    request.threads.map(({label, calls}) => lane(`Calls of ${label}`,
      calls.map((call) => laneBlock(request, call, call.name, {faint: true})),
      {rows: 1 + Math.max(...calls.map((call) => call.depth)), kind: 'calls'})));
}

function totals(request) {
  return element('div', {class: 'parts totals'}, request.causes
    .filter((cause) => cause.time >= leastShareOfRequest * request.latency)
    .map((cause) => [
      element('b', {class: 'number'}, percentText(shareOf(cause.time, request.latency))),
      element('span', {class: 'number'}, durationText(cause.time)),
      element('span', {}, swatch(cause.rank), cause.headline),
    ]));
}

// All that the lanes say on hover, for a keyboard or a screen reader.
function stepTable(request) {
  return element('details', {}, element('summary', {}, 'Steps as a table'), element('div', {class: 'scrolls'},
    table(['#at', '#for', 'The request was', 'The cause', 'Its code'], request.spans.map((span) => [
      durationText(span.start), durationText(span.end - span.start), mergedText(span) + span.stance,
      [swatch(span.rank), culpritText(span)], span.code.join(' < '),
    ]))));
}

function commandLine(text) {
  const code = element('code', {}, text);
  // The text is selected too, for a browser that keeps the clipboard from a local file.
  const copy = ({currentTarget}) => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(text).then(() => replace(currentTarget, 'Copied'), () => {});
  };
  return element('div', {class: 'command'}, code, element('button', {class: 'link small', onclick: copy}, 'Copy'));
}

function timelineOf(request) {
  const callsLeftOut = request.callCount - sum(request.threads, (thread) => thread.calls.length);
  const notes = present([
    request.latency > request.length &&
      `It arrived ${durationText(request.latency - request.length)} before the recording began.`,
    callsLeftOut > 0 && `Left out: ${countText(callsLeftOut, 'minor call')}. Add --json to the command for all.`,
  ]);
  return [
    element('div', {class: 'heading'},
      element('div', {},
        element('h3', {}, `Request ${request.id}, ${request.name}, took ${durationText(request.latency)}`),
        element('p', {class: 'quiet'}, `It arrived at ${momentText(request.arrival, 6)}.`,
          request.typical > 0 && ` A typical one takes ${durationText(request.typical)}.`)),
      commandLine(`ldbprof explain ${report.trace} --request ${request.id}`)),
    request.spans.length > 0 && [lanes(request), totals(request), stepTable(request)],
    element('p', {class: 'quiet small'}, notes.join(' ')),
  ];
}

function drawTimeline() {
  watchChoice(() => {
    byId('timeline').hidden = chosen.request === null;
    replace(byId('timeline'), chosen.request && timelineOf(chosen.request));
  });
}
