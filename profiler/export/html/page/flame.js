// The flame graph. It hangs from its root, so that the causes stay in one place when the reader zooms.

const leastFlameShare = 0.001; // of the width

// Each gives the path of a stack. Two causes can have one name, so a cause's key is its rank.
const flameSteps = {
  cause: (stack) => ({key: stack.rank, label: stack.name}),
  text: (label) => ({key: label, label}),
  code: (stack) => stack.frames.map((label) => ({key: label, label, isCode: true})),
};
const flameViews = {
  'By cause': (stack) => [flameSteps.cause(stack), flameSteps.text(stack.part), flameSteps.code(stack)],
  'By code': (stack) => (stack.frames.length > 0 ? flameSteps.code(stack) : [flameSteps.cause(stack)]),
  'By request': (stack) => [flameSteps.text(stack.request), flameSteps.cause(stack), flameSteps.code(stack)],
};

function flameTree(pathOf) {
  const newNode = (step, parent) =>
    ({...step, parent, depth: parent ? parent.depth + 1 : 0, delay: 0, byRank: new Map(), children: new Map()});
  const root = {...newNode({label: 'all the delay'}, null), delay: report.delay};
  for (const stack of stacks) {
    let node = root;
    for (const step of pathOf(stack).flat()) {
      if (!node.children.has(step.key)) node.children.set(step.key, newNode(step, node));
      node = node.children.get(step.key);
      node.delay += stack.delay;
      node.byRank.set(stack.rank, (node.byRank.get(stack.rank) ?? 0) + stack.delay);
    }
  }
  return root;
}

// A frame has a cause's colour if nearly all of it is that cause's.
const flameRank = (node) => [...node.byRank].find(([, delay]) => delay >= 0.9 * node.delay)?.[0] ?? null;

function zoomFlame(top, takesFocus) {
  const container = byId('flame-frames');
  const buttons = new Map();
  const add = (node, left, width) => buttons.set(node, element('button', {
    class: node.isCode || !node.parent ? 'block faint' : 'block',
    style: {...toneOf(flameRank(node)), left: cssPercent(left), width: cssPercent(width), top: `${node.depth * rowHeight}px`},
    onclick: () => zoomFlame(node, true),
    tip: () => [node.label, `${delayShareText(node.delay)} of the delay: ${durationText(node.delay)} over all slow requests`],
  }, element('span', {class: 'clipped'}, node.label, ' ', element('span', {class: 'quiet'}, delayShareText(node.delay)))));

  const addAbove = (node) => {
    if (!node) return;
    addAbove(node.parent);
    add(node, 0, 1);
  };
  const addBelow = (node, start) => {
    let left = start;
    for (const child of [...node.children.values()].sort((one, other) => other.delay - one.delay)) {
      const width = shareOf(child.delay, top.delay);
      if (width < leastFlameShare) break;
      add(child, left, width);
      addBelow(child, left);
      left += width;
    }
  };
  addAbove(top);
  addBelow(top, 0);

  hideTip();
  replace(container, [...buttons.values()]);
  container.style.height = `${(1 + Math.max(...[...buttons.keys()].map((node) => node.depth))) * rowHeight}px`;
  makeTabStop(container, buttons.get(top));
  if (takesFocus) buttons.get(top).focus({preventScroll: true});

  const leftOut = report.stackCount - stacks.length;
  const rest = report.delay - sum(stacks, (stack) => stack.delay);
  replace(byId('flame-note'), top.parent && 'Click a frame above to zoom out. ',
    leftOut > 0 && `Left out: ${countText(leftOut, 'smaller stack')}, with ${delayShareText(rest)} of the delay.`);
}

function drawFlame() {
  const views = byId('flame-views');
  const show = (name) => {
    for (const button of views.children) button.setAttribute('aria-pressed', button.textContent === name);
    zoomFlame(flameTree(flameViews[name]), false);
  };
  replace(views, Object.keys(flameViews).map((name) => element('button', {class: 'button', onclick: () => show(name)}, name)));
  moveByArrows(byId('flame-frames'));
  show('By cause');
}
