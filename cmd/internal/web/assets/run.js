// One run: where it stands and why, then its timeline beside the details of one row.

const FINISHED = new Set(['done', 'stopped']);
const UNDER_WAY = new Set(['running', 'checking', 'waiting']);

function runPage(ref, params) {
  // rows are by index, each with its children in kids. view is the server's last word, and drawn says that
  // an earlier one is on the page. refused has the error of a form that is gone.
  const run = { path: `runs/${ref}`, rows: [], byAddress: new Map(), view: null, drawn: false, refused: h('div') };
  const alert = h('div'),
    head = h('header.runhead'),
    meters = h('div.meters'),
    title = h('div.title');
  const notices = runNotices(run),
    controls = runControls(run),
    tree = timeline(run, select),
    detail = detailPane(run, () => tree.focus());
  const split = h('div.split', tree.el, detail.el);
  const el = h('div.page.run', alert, head, notices.el);
  const newTitle = changed(),
    newMeters = changed();
  // With no row in the URL, the page follows the run. This is the index of the row that it has come to.
  let followed = 0;

  const isNarrow = () => detail.el.offsetTop > tree.el.offsetTop;
  run.showDetails = () => detail.el.scrollIntoView({ block: isNarrow() ? 'start' : 'nearest' });

  function select(row, clicked) {
    go({ at: row.address || '.', tab: params.tab }, clicked);
    if (clicked && isNarrow()) run.showDetails();
  }

  // A reader of the details is left where they are.
  for (const event of ['focusin', 'wheel', 'touchstart']) {
    const stay = () => !params.at && run.view.status === 'running' && select(run.rows[followed]);
    detail.el.addEventListener(event, stay, { passive: true });
  }

  function show(reveal) {
    const before = followed;
    if (!params.at) followed = rowOfInterest(run, run.rows[followed]).i;
    const row = params.at ? (run.byAddress.get(params.at) ?? run.rows[0]) : run.rows[followed];
    tree.draw(row, reveal || followed !== before);
    detail.show(row, params.tab);
  }

  function key(event) {
    if (event.key === 'a') el.querySelector('.gate, .notices form button')?.focus();
    else if (run.view) tree.shortcut(event);
  }

  run.refresh = poll(el, alert, async current => {
    const view = await request(run.path, run.view ? { since: run.view.rev } : {});
    if (!current()) return 0;
    if (run.path !== `runs/${view.runId}`) {
      // A reference such as "last" gives way to the id, so that the link stays true.
      location.replace(link(`runs/${view.runId}`, params));
      return 0;
    }
    take(run, view);
    if (!run.drawn) {
      fill(head, title, meters);
      head.after(controls.el);
      el.append(split);
    }
    if (newTitle([view.status, view.failed, view.failedOf, view.loopId, view.drive?.active]))
      fill(title, runTitle(view));
    if (newMeters([view.rev, view.clock])) fill(meters, runMeters(view, run.rows[0]));
    controls.draw();
    notices.draw();
    show(!run.drawn);
    run.drawn = true;
    return FINISHED.has(view.status) && !view.drive?.active ? 0 : view.status === 'running' ? 400 : 1000;
  });
  return {
    el,
    key,
    update(next) {
      params = next;
      if (run.view) show(true);
    },
  };
}

// rowOfInterest is what a run is doing, or else what holds it up. Between two attempts it is still the one before.
function rowOfInterest(run, before) {
  const { status, cause, gates } = run.view;
  const isAt = (row, ...states) => row.kind === 'attempt' && states.includes(stateOf(run, row));
  const gate = gates.find(g => g.cause) ?? gates[0];
  if (status === 'running') {
    if (isAt(before, 'running', 'checking')) return before;
    const working = run.rows.findLast(row => isAt(row, 'running', 'checking'));
    return working ?? run.rows.findLast(row => row.status === 'waiting') ?? run.byAddress.get(gate?.address) ?? before;
  }
  const cut = status === 'interrupted' ? run.rows.findLast(row => isAt(row, 'interrupted')) : null;
  return run.byAddress.get((cause ?? gate)?.address) ?? cut ?? run.rows[0];
}

// rowLink selects a row, and brings its details into sight.
const rowLink = (run, address, text) =>
  h('a', { href: link(run.path, { at: address || '.' }), onclick: () => run.showDetails() }, text);

function take(run, view) {
  for (const news of view.rows) {
    const known = run.rows[news.i];
    const row = { ...news, kids: known?.kids ?? [] };
    run.rows[row.i] = row;
    if (!known && row.i) run.rows[row.parent].kids.push(row.i);
    run.byAddress.set(row.address, row);
  }
  // A gate of the run as a whole, such as that of its closing commit, comes with no address.
  for (const gate of view.gates) gate.address ??= '';
  run.view = view;
}

// stateOf corrects a row's state by the run's: with no driver, nothing is running.
function stateOf(run, row) {
  const { status, legacy } = run.view;
  if (!row.i) return status;
  if (row.status === 'needs_human' && FINISHED.has(status)) return 'stopped';
  if (!UNDER_WAY.has(row.status) || status === 'running') return row.status;
  if (legacy && row.kind === 'pass') return 'ended';
  if (status === 'stopped' || (status === 'needs_human' && row.kind !== 'attempt')) return status;
  return 'interrupted';
}

const endOf = (run, row) => (toneOf(stateOf(run, row)) === 'live' ? run.view.clock : row.end);

function runTitle(view) {
  const { parent, trial } = view;
  return [
    h(
      'div.line',
      h('h1', view.loopId || view.runId),
      h('span.pill', { role: 'status' }, stateLabel(view.status)),
      failedBadge(view),
      view.legacy && badge('Node.js run, read-only'),
      view.pool && badge('copy of a run on a pool'),
      view.drive?.active && badge('driven by vernier ui'),
    ),
    view.about && h('p.about', view.about),
    h(
      'p.sub',
      h('span.mono', view.runId),
      view.branch && h('span', 'on ', h('span.mono', view.branch)),
      view.loopVersion && h('span', `version ${view.loopVersion}`),
      view.startedAt && moment(view.startedAt),
      parent?.failed && h('span', 'redoes the failures of ', pageLink(`runs/${parent.runId}`, parent.runId)),
      parent &&
        !parent.failed &&
        h('span', 'fork of ', pageLink(`runs/${parent.runId}`, parent.runId), ` at ${parent.address}`),
      trial &&
        h('span', `trial ${trial.number} of “${trial.variant}” in `, pageLink(`evals/${trial.evalId}`, trial.evalId)),
    ),
  ];
}

function runMeters({ budget, clock }, spent) {
  const meter = (name, text, used, limit, write, note) =>
    h(
      'div.meter',
      h('span.label', name),
      h('span.value', text, limit ? h('span.dim', ` of ${write(limit)}`) : null),
      limit
        ? h(
            `span.gauge.${used >= limit ? 'bad' : used >= limit * 0.8 ? 'wait' : ''}`,
            h('i', { style: { width: percent(Math.min(used / limit, 1)) } }),
          )
        : null,
      note && h('span.label', note),
    );
  return [
    meter(
      'Cost',
      cost(spent.usd, spent.unpriced),
      spent.usd ?? 0,
      budget.usd,
      usd,
      spent.unpriced && `unknown for ${plural(spent.unpriced, 'attempt')}`,
    ),
    meter(
      'Tokens',
      tokenCount(spent.tokens, spent.uncounted),
      spent.tokens ?? 0,
      budget.tokens,
      tokens,
      spent.uncounted && `unknown for ${plural(spent.uncounted, 'attempt')}`,
    ),
    meter('Time', duration(clock), clock, budget.timeMs, ms => duration(ms).replace(/(?<=[hm])00[ms]$/, '')),
  ];
}
