// Every element is made here, and every text becomes a text node. Nothing parses markup.

const SVG_TAGS = new Set(['svg', 'path', 'line', 'circle', 'text']);

// h('a.link', {href}, 'text') makes an element. Children that are null, false or '' are left out.
function h(spec, ...children) {
  const [tag, ...classes] = spec.split('.');
  const el = SVG_TAGS.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  el.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (value == null || value === false) continue;
      if (name.startsWith('on')) el.addEventListener(name.slice(2), value);
      else if (name === 'style') Object.assign(el.style, value);
      else el.setAttribute(name, value === true ? '' : value);
    }
  }
  return fill(el, children);
}

function fill(el, ...children) {
  el.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false && child !== '')
      el.append(child instanceof Node ? child : harmless(String(child)));
  }
  return el;
}

// harmless spells out what could reorder a line or hide in it.
function harmless(text) {
  return text.replace(
    /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\u{e0000}-\u{e007f}]/gu,
    c => `\\u{${c.codePointAt(0).toString(16)}}`,
  );
}

const uncoloured = text => text.replace(/\x1b\[[0-9;]*[mK]/g, '');

// changed returns a test that holds whenever its value differs from the last one.
// What is drawn only then keeps its focus, its selection and what was typed into it.
function changed() {
  let last;
  return value => {
    const before = last;
    last = JSON.stringify(value ?? null);
    return last !== before;
  };
}

const ICONS = {
  good: 'M3.5 8.5l3 3 6-7',
  bad: 'M4.5 4.5l7 7m0-7l-7 7',
  wait: 'M6 4v8m4-8v8',
  again: 'M12.5 8a4.5 4.5 0 1 1-1.5-3.4M11.5 2v3h-3',
  live: 'M8 3.5a4.5 4.5 0 1 1-4.5 4.5',
  cut: 'M4.5 4.5h7v7h-7z',
  none: 'M4.5 8h7',
  fold: 'M6.5 4.5L10 8l-3.5 3.5',
  mark: 'M1 8h14M3 8V3m5 5V1m5 7V3M4.5 8v4M8 8v7m3.5-7v4',
};

const icon = name =>
  h(`svg.icon.${name}`, { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, h('path', { d: ICONS[name] }));

// Each state has a shape and a word besides its colour.
const STATES = {
  running: ['live', 'running'],
  checking: ['live', 'checking'],
  done: ['good', 'done'],
  passed: ['good', 'passed'],
  approved: ['good', 'approved'],
  failed: ['bad', 'failed'],
  stopped: ['bad', 'stopped'],
  damaged: ['bad', 'damaged'],
  unreadable: ['bad', 'unreadable'],
  needs_human: ['wait', 'needs a person'],
  waiting: ['again', 'waiting'],
  interrupted: ['cut', 'interrupted'],
  again: ['again', 'ran again'],
  skipped: ['none', 'skipped'],
  outage: ['again', 'outage'],
  broken: ['cut', 'broken'],
};
const toneOf = state => STATES[state]?.[0] ?? 'none';
const wordOf = state => STATES[state]?.[1] ?? state;
const stateLabel = state => h(`span.state.${toneOf(state)}`, icon(toneOf(state)), wordOf(state));
const badge = (text, tone = '') => h(`span.badge.${tone}`, text);
const failedBadge = ({ failed, failedOf }) =>
  failed > 0 && badge(`${failed}${failedOf ? ` of ${failedOf}` : ''} failed`, 'wait');
const quiet = (...text) => h('p.quiet', text);
const notice = (tone, title, ...body) => h(`div.notice.${tone}`, h('h2', icon(tone), title), body);
const failure = error => h('p.failure', { role: 'alert' }, error.message ?? error);
const section = (title, ...body) => h('section', h('h3', title), body);
const code = text => h('pre.code', text);
const prose = text => h('div.prose', text);
const blank = (title, ...text) => h('div.blank', h('h2', title), h('p', text));

// facts lists [name, value] pairs, without those that have no value.
function facts(...pairs) {
  return h(
    'dl.facts',
    pairs.filter(pair => pair?.[1]).map(([name, value]) => [h('dt', name), h('dd', value)]),
  );
}

// scrolling lets the keyboard reach a text that is cut to a height.
function scrolling(el) {
  el.tabIndex = 0;
  return el;
}

// table takes columns of [heading, classes, cell of a row].
function table(columns, rows) {
  columns = columns.filter(Boolean);
  const el = h(
    'div.scroll',
    h(
      'table',
      h(
        'thead',
        h(
          'tr',
          columns.map(([name, kind]) => h(`th.${kind}`, { scope: 'col' }, name)),
        ),
      ),
      h(
        'tbody',
        rows.map(row =>
          h(
            'tr',
            columns.map(([, kind, cell]) => h(`td.${kind}`, [cell(row)])),
          ),
        ),
      ),
    ),
  );
  // The keys must be able to scroll a wide table. One with links follows the focus.
  return el.querySelector('a') ? el : scrolling(el);
}

// disclosure draws its body when it is first opened.
function disclosure(summary, body, open = false) {
  const el = h('details', { open }, h('summary', icon('fold'), summary));
  const draw = () => el.children.length === 1 && el.open && el.append(h('div.body', [body()]));
  el.addEventListener('toggle', draw);
  draw();
  return el;
}

// later stands in for what a promise will give, or for its error.
function later(promise) {
  const el = h('div.later', h('p.quiet.loading', 'Loading…'));
  promise.then(
    nodes => fill(el, nodes),
    error => fill(el, error.absent ? quiet(error.message) : failure(error)),
  );
  return el;
}

// some shows the first of a long list, and more on demand.
function some(items, size, draw) {
  const el = h('div');
  const show = n =>
    fill(
      el,
      draw(items.slice(0, n)),
      n < items.length &&
        h('button.more', { onclick: () => show(n * 4) }, `Show more (${count(items.length - n)} left)`),
    );
  return show(size);
}

function copyButton(text) {
  const button = h(
    'button.plain',
    {
      onclick: async () => {
        button.textContent = await navigator.clipboard.writeText(text).then(
          () => 'Copied',
          () => 'The browser refused',
        );
        setTimeout(() => {
          button.textContent = 'Copy';
        }, 1500);
      },
    },
    'Copy',
  );
  return button;
}
