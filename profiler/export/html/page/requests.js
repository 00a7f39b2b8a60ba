// The list of requests, filtered by the chosen cause.

function requestRow(request) {
  const cause = request.causes.find((each) => chosen.rank === null || each.rank === chosen.rank);
  const longest = requests[0].latency;
  return element('button', {class: 'request', 'data-id': request.id, onclick: () => openRequest(request)},
    element('span', {class: 'clipped'}, request.name, ' ', element('span', {class: 'quiet'}, request.id)),
    element('b', {class: 'number'}, durationText(request.latency)),
    element('span', {class: 'shares'}, request.causes
      .filter((each) => each.time >= leastShareOfRequest * request.latency)
      .map((each) => element('span', {style: {...toneOf(each.rank), width: cssPercent(shareOf(each.time, longest))}}))),
    element('span', {class: 'quiet clipped'},
      cause && `${percentText(shareOf(cause.time, request.latency))} ${cause.name}`));
}

function listCaption(count) {
  if (chosen.rank !== null)
    return `${countText(count)} of the ${countText(requests.length)} listed waited for this cause.`;
  const isSample = sum(report.charts.bars, ([, , , slow]) => slow) > requests.filter((each) => each.isSlow).length;
  return isSample ? `${countText(count)} listed: the slowest, and a sample of the other slow ones.`
                  : `The slowest ${countText(count, 'request')}.`;
}

function drawRequests() {
  const list = byId('request-list');
  let drawnRank;
  moveByArrows(list);
  byId('show-all').addEventListener('click', () => {
    chooseCause(null);
    list.querySelector('button')?.focus({preventScroll: true});
  });
  watchChoice(() => {
    if (drawnRank !== chosen.rank) {
      drawnRank = chosen.rank;
      const listed = requestsDelayedBy(chosen.rank);
      replace(list, listed.map(requestRow), listed.length === 0 && element('p', {class: 'aside'},
        `No listed request lost ${percentText(leastShareOfRequest)} of its time to this cause. ` +
        'It is spread thinly, or its requests are not in the sample.'));
      replace(byId('request-count'), listCaption(listed.length));
      byId('show-all').hidden = chosen.rank === null;
    }
    for (const row of list.querySelectorAll('.request')) {
      const isOpen = row.dataset.id === chosen.request?.id;
      row.setAttribute('aria-current', isOpen);
      row.tabIndex = isOpen ? 0 : -1;
      // scrollIntoView() would move the whole page too.
      if (isOpen) list.scrollTop = Math.min(row.offsetTop,
        Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight));
    }
  });
}
