// Building the document. Children that are strings become text nodes, so no text is ever parsed as markup.

const byId = (id) => document.getElementById(id);

// Besides attributes, `options` may hold `style` (an object), `onclick`, and `tip` (a function that gives lines).
function fill(node, options, children) {
  for (const [name, value] of Object.entries(options)) {
    if (name === 'style') Object.entries(value).forEach((setting) => node.style.setProperty(...setting));
    else if (name === 'onclick') node.addEventListener('click', value);
    else if (name === 'tip') addTip(node, value);
    else node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

// Lets a caller write `condition && child`.
const present = (children) => children.flat(Infinity).filter(Boolean);

const element = (tag, options = {}, ...children) => fill(document.createElement(tag), options, children);
const shape = (tag, options = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), options, children);
const replace = (node, ...children) => node.replaceChildren(...present(children));

const cssPercent = (share) => `${100 * share}%`;

// Of a block in a lane or in the flame graph. The first two are shares of the width.
const rowHeight = 24;
const blockPlace = (left, width, row) =>
  ({left: cssPercent(left), width: cssPercent(width), top: `${row * rowHeight}px`});

function hideTip() {
  byId('tip').hidden = true;
}

function showTip(lines, x, y) {
  const gap = 14;
  const tip = byId('tip');
  replace(tip, present(lines).map((line) => element('div', {}, line)));
  tip.hidden = false;
  tip.style.left = '0';
  const {width, height} = tip.getBoundingClientRect();
  tip.style.left = `${Math.max(0, Math.min(x + gap, document.documentElement.clientWidth - width - gap))}px`;
  tip.style.top = `${y + gap + height > innerHeight ? Math.max(0, y - gap - height) : y + gap}px`;
}

function addTip(node, lines) {
  node.addEventListener('pointermove', (event) => showTip(lines(), event.clientX, event.clientY));
  node.addEventListener('pointerleave', hideTip);
  node.addEventListener('blur', hideTip);
  node.addEventListener('focus', () => {
    const box = node.getBoundingClientRect();
    if (node.matches(':focus-visible')) showTip(lines(), box.left, box.bottom);
  });
}

// A column whose title starts with '#' holds figures.
function table(titles, rows) {
  const options = (column) => (titles[column].startsWith('#') ? {class: 'number'} : {});
  const row = (tag, cells) => element('tr', {}, cells.map((cell, column) => element(tag, options(column), cell)));
  return element('table', {},
    element('thead', {}, row('th', titles.map((title) => title.replace('#', '')))),
    element('tbody', {}, rows.map((cells) => row('td', cells))));
}

// Buttons of which one is pressed, the first to begin with.
function offerViews(container, views, show) {
  const buttons = Object.entries(views).map(([name, view]) => element('button', {
    class: 'button',
    onclick: ({currentTarget}) => {
      for (const button of buttons) button.setAttribute('aria-pressed', button === currentTarget);
      show(view);
    },
  }, name));
  replace(container, buttons);
  container.hidden = buttons.length < 2;
  buttons[0].click();
}

// Makes a long list one stop for the Tab key. The arrow keys move within it.
function moveByArrows(container) {
  container.addEventListener('keydown', (event) => {
    const buttons = [...container.querySelectorAll('button')];
    const at = buttons.indexOf(document.activeElement);
    const last = buttons.length - 1;
    const to = {ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Home: 0, End: last};
    const next = buttons[to[event.key]];
    if (!next || event.altKey || event.metaKey) return;
    event.preventDefault();
    makeTabStop(container, next);
    next.focus();
  });
}

function makeTabStop(container, chosen) {
  for (const button of container.querySelectorAll('button')) button.tabIndex = button === chosen ? 0 : -1;
}
