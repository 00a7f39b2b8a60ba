// Draws each section that the trace has something for.

function section(id, isWanted, ...drawers) {
  byId(id).hidden = !isWanted;
  if (isWanted) for (const draw of drawers) draw();
}

function textSection(id, text) {
  section(id, text !== '', () => replace(byId(id).querySelector('pre'), text.trimEnd()));
}

document.title = `${report.program}: ldb report`;
replace(byId('program'), report.program);
replace(byId('facts'), report.facts.trim());

section('answer', true, drawAnswer);
section('notes', report.notes.length > 0,
  () => replace(byId('notes'), report.notes.map((note) => element('li', {}, note))));
section('latency', report.charts.bars.length > 0, drawLatency);
section('causes', report.causes.length > 0, drawCauses);
section('requests', requests.length > 0 || report.causes.length > 0, drawRequests, drawTimeline);
section('flame', stacks.length > 0, drawFlame);
section('graph', report.graph.nodeCount > 0, drawGraph);
textSection('functions', report.functions);
textSection('zones', report.zones);

replace(document.querySelector('nav'), [...document.querySelectorAll('[data-link]')]
  .filter((each) => !each.closest('[hidden]'))
  .map((each) => element('a', {href: `#${each.id}`}, each.dataset.link)));
addEventListener('scroll', hideTip, {passive: true});
addEventListener('keydown', (event) => event.key === 'Escape' && hideTip());
