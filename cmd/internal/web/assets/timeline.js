// A run's rows as a tree. Only the rows in sight are in the document, so its size does not matter.

const ROW_HEIGHT = 28;
// An `each` with more items than this starts with those that passed folded.
const UNFOLDED_ITEMS = 8;

function timeline(run, select) {
  const canvas = h('div.canvas');
  const port = h('div.tree', { role: 'tree', tabindex: 0, 'aria-label': 'Timeline', onscroll: () => paint() }, canvas);
  const only = h('input', {
    type: 'checkbox',
    onchange: () => {
      layOut();
      reveal();
    },
  });
  const tally = h('span.dim.grow');
  const el = h('section.timeline', h('div.bar', h('h2', 'Timeline'), tally, h('label', only, 'Problems only')), port);
  // folded holds the reader's own choices, by row index.
  const folded = new Map(),
    drawn = new Map(),
    newLayout = changed();
  let lines = [],
    selected;

  const isProblem = row => ['bad', 'wait', 'cut'].includes(toneOf(stateOf(run, row)));
  const isFolded = row =>
    folded.get(row.i) ?? (!only.checked && row.status === 'passed' && run.rows[row.parent].items > UNFOLDED_ITEMS);

  function layOut() {
    const kept = new Uint8Array(run.rows.length).fill(!only.checked);
    for (let i = run.rows.length - 1; i >= 0 && only.checked; i--) {
      if (kept[i] || !i || isProblem(run.rows[i])) kept[i] = kept[run.rows[i].parent] = 1;
    }
    lines = [];
    (function walk(row, depth) {
      if (!kept[row.i]) return;
      // A branch of a `parallel` is one step, which can stand for it.
      const bare =
        row.kind === 'branch' &&
        run.rows[row.parent].kind === 'parallel' &&
        row.kids.length &&
        !row.note &&
        row.i !== selected.i;
      if (!bare) lines.push({ i: row.i, depth });
      if (bare || !isFolded(row)) for (const i of row.kids) walk(run.rows[i], bare || !row.i ? depth : depth + 1);
    })(run.rows[0], 0);
    canvas.style.height = `${lines.length * ROW_HEIGHT}px`;
    paint();
  }

  // paint leaves alone a row that looks the same, or a click that has begun on it would be lost.
  function paint() {
    const from = Math.max(Math.floor(port.scrollTop / ROW_HEIGHT) - 10, 0),
      seen = new Set();
    const to = Math.min(from + Math.ceil(Math.max(port.clientHeight, innerHeight) / ROW_HEIGHT) + 20, lines.length);
    let before = null;
    for (let at = from; at < to; at++) {
      const { i, depth } = lines[at],
        row = run.rows[i],
        state = stateOf(run, row),
        doing = run.view.doing?.[row.address];
      const look = JSON.stringify([row.rev, state, depth, doing, isFolded(row)]);
      if (!drawn.has(i))
        drawn.set(i, {
          el: h('div.row', {
            id: `row-${i}`,
            role: 'treeitem',
            'data-address': row.address,
            onclick: event => click(event, run.rows[i]),
          }),
        });
      const line = drawn.get(i);
      if (line.look !== look) {
        line.look = look;
        line.el.ariaLevel = depth + 1;
        line.el.ariaExpanded = row.i && row.kids.length ? String(!isFolded(row)) : null;
        line.el.dataset.state = state;
        fill(line.el, rowCells(row, state, depth, doing));
      }
      const end = endOf(run, row),
        whole = Math.max(run.view.clock, 1),
        timed = row.kind !== 'ask' && row.kind !== 'step';
      Object.assign(line.el.querySelector('.span i').style, {
        left: `${(row.start / whole) * 100}%`,
        width: `${((end - row.start) / whole) * 100}%`,
      });
      line.el.querySelector('.time').textContent = timed && !row.reused ? duration(end - row.start) : '';
      line.el.ariaSelected = String(i === selected.i);
      line.el.style.top = `${at * ROW_HEIGHT}px`;
      if (!line.el.isConnected) before ? before.after(line.el) : canvas.prepend(line.el);
      before = line.el;
      seen.add(i);
    }
    for (const [i, line] of drawn)
      if (!seen.has(i)) {
        line.el.remove();
        drawn.delete(i);
      }
    port.setAttribute('aria-activedescendant', `row-${selected.i}`);
  }

  function fold(row, closed) {
    folded.set(row.i, closed);
    layOut();
  }

  function click(event, row) {
    if (event.target.closest('.twist') && row.i && row.kids.length) fold(row, !isFolded(row));
    else select(row, true);
  }

  function reveal() {
    const top = lines.findIndex(line => line.i === selected.i) * ROW_HEIGHT;
    if (top < 0) return;
    const above = port.scrollTop - top,
      below = top + ROW_HEIGHT - port.scrollTop - port.clientHeight;
    if (Math.max(above, below) > ROW_HEIGHT * 2) port.scrollTop = top - port.clientHeight / 2;
    else port.scrollTop += above > 0 ? -above : Math.max(below, 0);
    paint();
  }

  // The URL follows a moment later, and the next key may come before that.
  function pick(row) {
    if (!row) return;
    selected = row;
    select(row);
  }

  function move(by) {
    const at = lines.findIndex(line => line.i === selected.i);
    pick(run.rows[lines[Math.min(Math.max(at + by, 0), lines.length - 1)].i]);
  }

  // stepOf returns the lines by which a key moves. The arrows go on scrolling a text that has the focus.
  function stepOf({ key, target }) {
    const page = Math.floor(port.clientHeight / ROW_HEIGHT);
    return {
      j: 1,
      k: -1,
      ...(!target.closest('.panel, .notice') && { ArrowDown: 1, ArrowUp: -1 }),
      ...(target === port && { PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }),
    }[key];
  }

  // shortcut takes the keys of the whole page, wherever the focus is.
  function shortcut(event) {
    const { key, target } = event,
      by = stepOf(event),
      block = selected.i && selected.kids.length,
      sideways = !target.closest('.panel, .notice');
    if (by) move(by);
    else if (key === 'ArrowRight' && sideways) block && isFolded(selected) ? fold(selected, false) : block && move(1);
    else if (key === 'ArrowLeft' && sideways)
      block && !isFolded(selected) ? fold(selected, true) : pick(run.rows[selected.parent]);
    else if (key === 'Enter' && target.matches('body, main, .tree'))
      document.querySelector('[role=tab][aria-selected=true]')?.focus();
    else if (key === 'Escape') port.focus();
    else if (key === 'n') nextProblem();
    else return;
    if (key !== 'Enter') port.scrollIntoView({ block: 'nearest' });
    event.preventDefault();
  }

  function nextProblem() {
    const problems = run.rows.filter(row => !row.kids.length && isProblem(row));
    pick(problems.find(row => row.i > selected.i) ?? problems[0]);
  }

  function draw(row, toSelected) {
    const following =
      run.view.status === 'running' &&
      lines.length &&
      port.scrollTop + port.clientHeight >= port.scrollHeight - ROW_HEIGHT;
    selected = row;
    for (let up = row; toSelected && up.i; up = run.rows[up.parent])
      if (isFolded(run.rows[up.parent])) folded.set(up.parent, false);
    if (newLayout([run.view.rev, run.view.status]) || toSelected) {
      const attempts = run.rows.filter(r => r.kind === 'attempt'),
        failed = attempts.filter(r => r.failed).length;
      fill(tally, plural(attempts.length, 'attempt'), failed > 0 && `, ${count(failed)} failed`);
      layOut();
    }
    if (toSelected) reveal();
    else if (following) port.scrollTop = port.scrollHeight;
    paint();
  }
  return { el, draw, shortcut, focus: () => port.focus() };
}

function rowCells(row, state, depth, doing) {
  const tone = toneOf(state),
    agent = row.executor && row.executor !== 'script' && row.executor !== 'memory';
  const kind = {
    each: `each of ${count(row.items ?? 0)}`,
    repeat: 'repeat',
    parallel: 'parallel',
    uses: 'uses',
    ask: 'ask',
    run: 'whole run',
  }[row.kind];
  const skills = row.skills?.filter(skill => !skill.offered || (skill.evidence && skill.evidence !== 'none'));
  return [
    h(
      'span.what',
      { style: { paddingLeft: `${depth * 16}px` } },
      h('span.twist', row.i && row.kids.length ? icon('fold') : null),
      h(`span.state.${tone}`, { role: 'img', 'aria-label': wordOf(state), title: wordOf(state) }, icon(tone)),
      h('span.name', { title: row.address }, row.name, row.attempt > 1 && h('span.dim', ` #${row.attempt}`)),
      h(
        'span.rest',
        { title: doing ?? row.note },
        (kind || agent) && h('span.dim', kind ?? row.executor),
        row.reused && badge('reused'),
        !doing && !row.note && skills?.map(skill => skillBadge(skill)),
        (doing || row.note) && h(`span.note.${tone}`, uncoloured(doing ?? row.note)),
      ),
    ),
    h(`span.span.${tone}.${row.kids.length ? 'around' : ''}`, h('i')),
    h('span.time.num'),
    h('span.cost.num', row.usd || row.unpriced ? cost(row.usd, row.unpriced) : ''),
  ];
}

function skillBadge({ name, evidence }) {
  return evidence === 'none' ? badge(`${name}: not loaded`, 'bad') : badge(name, evidence ? 'skill' : '');
}
