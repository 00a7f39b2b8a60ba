// The blocking graph: a picture where Graphviz gave a layout, and a table always.

// As in graph_data.cpp, which sized the boxes.
const graphType = {character: 7.3, line: 16, padding: 10};
const leastGraphScale = 0.7; // below it the labels cannot be read, so the picture scrolls

// Reads the output of `dot -Tplain`, which is in inches from the bottom left. Null if it is not of this graph.
function readLayout({layout, nodes, edges}) {
  const rows = layout.replaceAll('\\\n', '').split('\n').map((line) => line.split(' '));
  if (rows[0][0] !== 'graph') return null;
  const points = (inches) => 72 * Number(inches);
  const [width, height] = rows[0].slice(2).map(points);
  const pointAt = (row, at) => ({x: points(row[at]), y: height - points(row[at + 1])});
  const boxes = new Map();
  const curves = new Map();
  for (const row of rows) {
    if (row[0] === 'node')
      boxes.set(Number(row[1]), {...pointAt(row, 2), width: points(row[4]), height: points(row[5])});
    if (row[0] !== 'edge') continue;
    const count = Number(row[3]);
    const path = Array.from({length: count}, (_, index) => pointAt(row, 4 + 2 * index));
    curves.set(`${row[1]} ${row[2]}`, {path, label: pointAt(row, 5 + 2 * count)});
  }
  const found = {
    width, height,
    boxes: nodes.map((_, index) => boxes.get(index)),
    curves: edges.map((edge) => curves.get(`${edge.from} ${edge.to}`)),
  };
  return [...found.boxes, ...found.curves].every(Boolean) ? found : null;
}

const delayLine = (verb, delay) => delay > 0 && `${verb} ${delayShareText(delay)} of the delay`;
const figuresLine = ({count, wait, cpu}) =>
  `${countText(count, 'time')}: waited ${durationText(wait)}, then ran ${durationText(cpu)}`;
const placeText = (node) => [node.why, node.lines.slice(1).join(', ')].join(' ').trim();

// The end of a line has the file and the line number, so the middle goes.
function cutToFit(text, most) {
  const letters = [...text];
  const head = Math.floor(most / 2);
  if (letters.length <= most) return text;
  return `${letters.slice(0, head).join('')}…${letters.slice(head + 1 - most).join('')}`;
}

function graphNode(node, box) {
  const share = shareOf(Math.max(node.suffered, node.caused), report.delay);
  const role = share < leastShownShare ? '' : 2 * node.caused >= node.suffered ? 'caused' : 'suffered';
  const [left, top] = [box.x - box.width / 2, box.y - box.height / 2];
  const most = Math.round((box.width - 2 * graphType.padding) / graphType.character);
  return shape('g', {
    class: `node ${role}`,
    style: {'--strength': cssPercent(0.07 + 0.38 * Math.sqrt(Math.min(share, 1)))},
    tip: () => [node.why, node.chain, figuresLine(node), delayLine('Slow requests here suffered', node.suffered),
      delayLine('A culprit that waited here caused', node.caused)],
  },
  shape('rect', {x: left, y: top, width: box.width, height: box.height, rx: 6}),
  node.lines.map((line, index) => shape('text',
    {class: index === 0 ? 'first' : '', x: left + graphType.padding, y: top + 1 + (index + 1) * graphType.line},
    cutToFit(line, most))));
}

// dot ends a curve one arrowhead short of its box.
function arrowhead(path, thickness) {
  const length = 10;
  const end = path.at(-1);
  const before = path.findLast((point) => point.x !== end.x || point.y !== end.y) ?? end;
  const degrees = Math.atan2(end.y - before.y, end.x - before.x) * 180 / Math.PI;
  const half = 3 + 0.7 * thickness;
  return shape('polygon',
    {points: `-1,${half} ${length},0 -1,${-half}`, transform: `translate(${end.x} ${end.y}) rotate(${degrees})`});
}

function graphEdge({nodes, edges}, edge, {path, label}) {
  const allCpu = sum(edges, (each) => each.cpu);
  const share = report.delay > 0 ? shareOf(edge.caused, report.delay) : shareOf(edge.cpu, allCpu);
  const thickness = 1 + 4 * Math.sqrt(Math.min(share, 1));
  const [first, ...rest] = path.map(({x, y}) => `${x} ${y}`);
  return shape('g', {
    class: report.delay > 0 && share >= leastShownShare ? 'edge caused' : 'edge',
    tip: () => [`From ${placeText(nodes[edge.from])}`, `to ${placeText(nodes[edge.to])}`, figuresLine(edge),
      delayLine('This code caused', edge.caused)],
  },
  shape('path', {d: `M${first}C${rest.join(' ')}`, 'stroke-width': thickness}),
  arrowhead(path, thickness),
  shape('text', {x: label.x, y: label.y + 4}, edge.label));
}

function graphPicture(view, layout) {
  const margin = 8;
  const [width, height] = [layout.width + 2 * margin, layout.height + 2 * margin];
  const key = (kind, text) => element('span', {}, element('i', {class: `key ${kind}`}), text);
  return [
    element('div', {class: 'legend'}, report.delay === 0 ? 'The thicker an arrow, the longer its code ran.' : [
      key('box suffered', 'slow requests waited here'),
      key('caused', 'this code caused the delay'),
      key('box caused', 'a wait here caused it'),
    ]),
    element('div', {class: 'scrolls'}, shape('svg', {
      viewBox: `${-margin} ${-margin} ${width} ${height}`, role: 'img', 'aria-label': 'The blocking graph',
      style: {width: '100%', 'max-width': `${width}px`, 'min-width': `${leastGraphScale * width}px`},
    },
    view.edges.map((edge, index) => graphEdge(view, edge, layout.curves[index])).reverse(),
    view.nodes.map((node, index) => graphNode(node, layout.boxes[index])))),
  ];
}

function graphTables({nodes, edges}) {
  const ifDelayed = (...cells) => (report.delay > 0 ? cells : []);
  const share = (delay) => (delay > 0 ? delayShareText(delay) : '');
  return element('div', {class: 'scrolls'},
    table(['Threads blocked in', '#times', '#waited', '#then ran', ...ifDelayed('#suffered', '#caused')],
      nodes.filter((node) => node.count > 0 || node.suffered > 0 || node.caused > 0).map((node) => [
        placeText(node), countText(node.count), durationText(node.wait), durationText(node.cpu),
        ...ifDelayed(share(node.suffered), share(node.caused)),
      ])),
    edges.length > 0 && table(['They ran from', 'to', '#times', '#ran', ...ifDelayed('#caused')], edges.map((edge) => [
      placeText(nodes[edge.from]), placeText(nodes[edge.to]), countText(edge.count), durationText(edge.cpu),
      ...ifDelayed(share(edge.caused)),
    ])));
}

function graphNotes(view, layout) {
  const {graph} = report;
  const [nodesLeftOut, edgesLeftOut] = [graph.nodeCount - view.nodes.length, graph.edgeCount - view.edges.length];
  const unplaced = report.delay - sum([...view.nodes, ...view.edges], (each) => each.caused);
  return present([
    !layout && 'Graphviz did not lay this graph out. Install graphviz and write the page again for a picture.',
    nodesLeftOut + edgesLeftOut > 0 &&
      `Left out: ${countText(nodesLeftOut, 'place')} and ${countText(edgesLeftOut, 'arrow')} of less weight.`,
    nodesLeftOut + edgesLeftOut > 0 && view === graph.whole && 'ldbprof graph draws all.',
    unplaced > 0.05 * report.delay &&
      `${delayShareText(unplaced)} of the delay was caused by no box or arrow that is shown here.`,
    graph.isSampled && 'The counts and times are estimates from a sample.',
    graph.isIncomplete && 'The trace lost events or was cut short, so the figures are too low.',
  ]).join(' ');
}

// A picture that is wider than the window starts at the worst culprit, or else at the heaviest box.
function scrollToCulprit(view) {
  const drawn = (selector) => [...byId('graph').querySelectorAll(selector)];
  const marks = [...drawn('.node'), ...drawn('.edge').reverse()];
  const caused = [...view.nodes, ...view.edges].map((each) => each.caused);
  const mark = marks[caused.indexOf(Math.max(...caused))];
  const [inner, frame] = [mark.getBoundingClientRect(), mark.closest('.scrolls')];
  frame.scrollLeft = inner.left + inner.width / 2 - frame.getBoundingClientRect().left - frame.clientWidth / 2;
}

function showGraph(view) {
  const layout = readLayout(view);
  replace(byId('graph-body'),
    layout && graphPicture(view, layout),
    element('p', {class: 'quiet small'}, graphNotes(view, layout)),
    element('details', layout && report.nameCount > 0 ? {} : {open: ''},
      element('summary', {}, 'The graph as tables'), graphTables(view)));
  if (layout) scrollToCulprit(view);
}

function drawGraph() {
  const {focus, whole} = report.graph;
  const hasFocus = focus.nodes.length > 0 && focus.nodes.length < whole.nodes.length;
  offerViews(byId('graph-views'), {...(hasFocus && {'Around the delay': focus}), 'All threads': whole}, showGraph);
}
