// The report, what the reader has chosen in it, and figures written as the terminal's report writes them.

const report = JSON.parse(byId('data').textContent);
const word = (number) => report.words[number];

// A `rank` is a place in report.causes. A cause that is not among them has null, or one past their end.
const requests = report.timelines.map((line) => ({
  ...line,
  causes: line.causes.map(([time, rank, name, headline]) => ({time, rank, name: word(name), headline: word(headline)})),
  spans: line.spans.map(([start, end, merged, stance, rank, name, part, code]) =>
    ({start, end, merged, stance: word(stance), rank, name: word(name), part: word(part), code: code.map(word)})),
  threads: line.threads.map(({label, calls}) =>
    ({label, calls: calls.map(([start, end, depth, name]) => ({start, end, depth, name: word(name)}))})),
}));

const stacks = report.stacks.map(([delay, rank, name, part, request, frames]) =>
  ({delay, rank, name: word(name), part: word(part), request: word(request), frames: frames.map(word)}));

const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);
const shareOf = (part, whole) => (whole > 0 ? part / whole : 0);

const leastShareOfRequest = 0.01;
const timeLostTo = (request, rank) => request.causes.find((cause) => cause.rank === rank)?.time ?? 0;

// For a rank of null, all of them.
function requestsDelayedBy(rank) {
  if (rank === null) return requests;
  return requests
    .filter((request) => request.isSlow && timeLostTo(request, rank) >= leastShareOfRequest * request.latency)
    .sort((left, right) => timeLostTo(right, rank) - timeLostTo(left, rank));
}

const chosen = {rank: null, request: requests[0] ?? null};
const choiceWatchers = [];

function choose(change) {
  Object.assign(chosen, change);
  for (const watcher of choiceWatchers) watcher();
}

function watchChoice(watcher) {
  choiceWatchers.push(watcher);
  watcher();
}

const chooseCause = (rank) => choose({rank, request: requestsDelayedBy(rank)[0] ?? null});

function openRequest(request) {
  choose({request, rank: requestsDelayedBy(chosen.rank).includes(request) ? chosen.rank : null});
  byId('timeline').scrollIntoView({block: 'nearest'});
}

const colouredCauses = 6;

// The style that gives an element its cause's colour.
function toneOf(rank) {
  const isColoured = rank !== null && rank < colouredCauses && report.causes[rank].kind !== 'unexplained';
  return {'--tone': isColoured ? `var(--cause-${rank})` : 'var(--neutral)'};
}

const swatch = (rank) => element('i', {class: 'swatch', style: toneOf(rank)});

function countText(count, noun) {
  return count.toLocaleString('en-US') + (noun ? ` ${noun}${count === 1 ? '' : 's'}` : '');
}

function durationText(nanoseconds) {
  if (nanoseconds < 0) return `-${durationText(-nanoseconds)}`;
  if (nanoseconds < 1000) return `${Math.round(nanoseconds)} ns`;
  const units = ['µs', 'ms', 's'];
  let unit = 0;
  let value = nanoseconds / 1000;
  for (; value >= 999.5 && unit + 1 < units.length; ++unit) value /= 1000;
  const tenths = Math.round(value * 10);
  return `${tenths < 100 ? tenths / 10 : countText(Math.round(value))} ${units[unit]}`;
}

function percentText(share) {
  const percent = Math.round(share * 100);
  return percent === 0 && share > 0 ? '<1%' : `${percent}%`;
}

const delayShareText = (delay) => percentText(shareOf(delay, report.delay));
const momentText = (nanoseconds, digits = 3) => `${(nanoseconds / 1e9).toFixed(digits)} s`;

// Round times within a range, no more than `most` steps apart, each with a text that tells it from its neighbours.
function timeTicks(from, to, most) {
  const least = Math.max(1, (to - from) / most);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each >= least);
  const [size, unit] = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']].find(([each]) => to >= each) ?? [1, 'ns'];
  const digits = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
  const first = Math.ceil(from / step);
  return Array.from({length: Math.floor(most) + 1}, (_, index) => (first + index) * step)
    .filter((time) => time <= to)
    .map((time) => ({time, text: time === 0 ? '0' : `${(time / size).toFixed(digits)} ${unit}`}));
}
