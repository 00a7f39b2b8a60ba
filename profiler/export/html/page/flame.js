// The flame graph. It hangs from its root, so that the causes stay in one place when the reader zooms.

const leastFlameShare = 0.003; // of the width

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

const flameNode = (step, parent) =>
  ({...step, parent, depth: parent ? parent.depth + 1 : 0, delay: 0, byRank: new Map(), children: new Map()});

function flameTree(pathOf) {
  const root = {...flameNode({label: 'all the delay'}, null), delay: report.delay};
  for (const stack of stacks) {
    let node = root;
    for (const step of pathOf(stack).flat()) {
      if (!node.children.has(step.key)) node.children.set(step.key, flameNode(step, node));
      node = node.children.get(step.key);
      node.delay += stack.delay;
      node.byRank.set(stack.rank, (node.byRank.get(stack.rank) ?? 0) + stack.delay);
    }
  }
  return root;
}

// A frame has a cause's colour if nearly all of it is that cause's.
const flameRank = (node) => [...node.byRank].find(([, delay]) => delay >= 0.9 * node.delay)?.[0] ?? null;

// Its children, widest first. Several that are too narrow to draw become one, which only stands for them.
function framesBelow(node, leastDelay) {
  const children = [...node.children.values()].sort((one, other) => other.delay - one.delay);
  const narrow = children.filter((child) => child.delay < leastDelay);
  const label = countText(narrow.length, 'narrow frame');
  const rest = {...flameNode({label, isCode: true, zoomsTo: node}, node), delay: sum(narrow, (child) => child.delay)};
  return [...children, rest].filter((child) => child.delay >= leastDelay && child.delay > 0);
}

function flameButton(node, left, width) {
  const share = delayShareText(node.delay);
  return element('button', {
    class: node.isCode || !node.parent ? 'block faint' : 'block',
    style: {...toneOf(flameRank(node)), ...blockPlace(left, width, node.depth)},
    onclick: () => zoomFlame(node.zoomsTo ?? node, true),
    tip: () => [node.label, `${share} of the delay: ${durationText(node.delay)} over all slow requests`],
  }, element('span', {class: 'clipped'}, node.label, ' ', element('span', {class: 'quiet'}, share)));
}

function zoomFlame(top, takesFocus) {
  const buttons = [];
  for (let node = top.parent; node; node = node.parent) buttons.unshift(flameButton(node, 0, 1));
  let deepest = 0;
  const add = (node, start) => {
    buttons.push(flameButton(node, shareOf(start, top.delay), shareOf(node.delay, top.delay)));
    deepest = Math.max(deepest, node.depth);
    let left = start;
    for (const child of framesBelow(node, leastFlameShare * top.delay)) {
      add(child, left);
      left += child.delay;
    }
  };
  add(top, 0);

  const container = byId('flame-frames');
  hideTip();
  replace(container, buttons);
  container.style.height = `${(1 + deepest) * rowHeight}px`;
  makeTabStop(container, buttons[top.depth]);
  if (takesFocus) buttons[top.depth].focus({preventScroll: true});

  const leftOut = report.stackCount - stacks.length;
  const rest = report.delay - sum(stacks, (stack) => stack.delay);
  replace(byId('flame-note'), top.parent && 'Click a frame above to zoom out. ',
    leftOut > 0 && `Left out: ${countText(leftOut, 'smaller stack')}, with ${delayShareText(rest)} of the delay.`);
}

function drawFlame() {
  moveByArrows(byId('flame-frames'));
  offerViews(byId('flame-views'), flameViews, (pathOf) => zoomFlame(flameTree(pathOf), false));
}
