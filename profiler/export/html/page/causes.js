// The answer at the top, and the list of causes.

const leastShownShare = 0.005;
const causesShownAtFirst = 6;

// What the headline says after the cause's name. It may be nothing.
function causeDetail({name, headline}) {
  return headline.startsWith(name) ? headline.slice(name.length).replace(/^[:, ]+/, '') : headline;
}

function causeStory(cause) {
  const parts = cause.parts.filter((part, index) =>
    index === 0 || part.delay >= leastShownShare * Math.min(report.delay, 10 * cause.delay));
  return element('div', {class: 'story'},
    element('div', {class: 'parts'}, parts.map((part) =>
      [element('b', {class: 'number'}, delayShareText(part.delay)), element('span', {}, part.text)])),
    cause.callers && element('p', {}, cause.callers),
    cause.callees && element('p', {}, cause.callees));
}

const nextStep = (cause) => element('p', {class: 'step'}, element('b', {}, 'Next step'), cause.step);

function goToCause(rank) {
  chooseCause(rank);
  byId('requests').scrollIntoView();
  document.querySelectorAll('.cause > button')[rank].focus({preventScroll: true});
}

function allShares() {
  const named = report.causes.slice(0, colouredCauses)
    .filter((cause, rank) => rank === 0 || cause.delay >= leastShownShare * report.delay);
  const rest = report.delay - sum(named, (cause) => cause.delay);
  const segment = (delay, rank) =>
    element('span', {style: {...toneOf(rank), width: cssPercent(shareOf(delay, report.delay))}});
  return [
    element('div', {class: 'shares'}, named.map((cause, rank) => segment(cause.delay, rank)), segment(rest, null)),
    element('div', {class: 'others'},
      named.map((cause, rank) => element('button', {onclick: () => goToCause(rank)},
        swatch(rank), `${delayShareText(cause.delay)} ${cause.name}`)),
      report.causeCount > named.length && element('span', {}, swatch(null),
        `${delayShareText(rest)} in ${countText(report.causeCount - named.length, 'smaller cause')}`)),
  ];
}

function answerWithCause(cause) {
  return [
    element('p', {class: 'quiet'}, report.threshold),
    element('div', {class: 'verdict', style: toneOf(0)},
      element('span', {class: 'share'}, delayShareText(cause.delay)),
      element('div', {},
        element('h2', {class: cause.isCode ? 'code' : ''}, cause.name),
        element('p', {}, causeDetail(cause)))),
    element('div', {class: 'pair'},
      causeStory(cause),
      element('div', {}, nextStep(cause), element('div', {class: 'choices'},
        element('button', {class: 'button', onclick: () => goToCause(0)}, 'Show its requests'),
        requests.length > 0 && element('button', {class: 'button', onclick: () => openRequest(requests[0])},
          `Open the slowest (${durationText(requests[0].latency)})`)))),
    allShares(),
  ];
}

function drawAnswer() {
  if (report.causes.length > 0) return replace(byId('answer'), answerWithCause(report.causes[0]));
  if (report.nameCount > 0) {
    const hasSlow = requests.some((request) => request.isSlow);
    return replace(byId('answer'), element('h2', {}, 'No delay to explain'),
      element('p', {}, report.threshold, hasSlow && 'none.'));
  }
  replace(byId('answer'),
    element('h2', {}, 'No request finished in this trace'),
    element('p', {}, 'To learn why slow ones are slow, tag each in its handler:'),
    element('pre', {class: 'step'}, 'ldb::request request{"name"};'));
}

function causeRow(cause, rank) {
  const button = element('button', {onclick: () => chooseCause(chosen.rank === rank ? null : rank)},
    element('b', {class: 'number'}, delayShareText(cause.delay)),
    element('span', {class: 'clipped'}, swatch(rank), element('span', {class: cause.isCode ? 'code' : ''}, cause.name)),
    element('span', {class: 'shares'},
      element('span', {style: {width: cssPercent(shareOf(cause.delay, report.delay))}})),
    element('span', {class: 'quiet small clipped'}, causeDetail(cause) || cause.parts[0].text));
  const detail = element('div', {class: 'detail'}, causeStory(cause), nextStep(cause));
  watchChoice(() => {
    button.setAttribute('aria-pressed', chosen.rank === rank);
    detail.hidden = chosen.rank !== rank;
  });
  return element('div', {class: 'cause', style: toneOf(rank)}, button, detail);
}

function drawCauses() {
  const rows = report.causes.map(causeRow);
  const leftOut = report.causeCount - rows.length;
  const rest = report.delay - sum(report.causes, (cause) => cause.delay);
  const later = present([rows.slice(causesShownAtFirst), leftOut > 0 && element('p', {class: 'aside'},
    `Left out: ${countText(leftOut, 'smaller cause')}, with ${delayShareText(rest)} of the delay. --json lists all.`)]);
  for (const row of later) row.hidden = true;
  const showLater = ({currentTarget}) => {
    for (const row of later) row.hidden = false;
    later[0].querySelector('button').focus();
    currentTarget.remove();
  };
  replace(byId('cause-list'), rows.slice(0, causesShownAtFirst),
    later.length > 0 && element('button', {class: 'link', onclick: showLater},
      countText(report.causeCount - causesShownAtFirst, 'smaller cause')),
    later);
}
