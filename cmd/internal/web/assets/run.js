// One run: where it stands and why, then its timeline beside the details of one row.

const FINISHED = new Set(['done', 'stopped']);
const UNDER_WAY = new Set(['running', 'checking', 'waiting']);

function runPage(ref, params) {
  // rows are by index, each with its children in kids. view is the server's last word.
  const run = { path: `runs/${ref}`, rows: [], byAddress: new Map(), view: null, refresh: null };
  const alert = h('div'),
    head = h('header.runhead'),
    meters = h('div.meters'),
    title = h('div.title');
  const select = (row, push) => go({ at: row.address || '.', tab: params.tab }, push);
  const notices = runNotices(run),
    tree = timeline(run, select),
    detail = detailPane(run);
  const split = h('div.split', tree.el, detail.el);
  const el = h('div.page.run', alert, head, notices.el);
  const newTitle = changed(),
    newMeters = changed();
  let first;

  function show(reveal) {
    // With no row in the URL, the one that held the run up when the page was opened.
    first ??= run.view.cause?.address ?? run.view.gates.find(g => g.cause)?.address ?? '';
    const row = run.byAddress.get(params.at ?? first) ?? run.rows[0];
    tree.draw(row, reveal);
    detail.show(row, params.tab);
  }

  run.refresh = poll(el, alert, async current => {
    const view = await request(run.path, run.view ? { since: run.view.rev } : {});
    if (!current()) return 0;
    if (run.path !== `runs/${view.runId}`) {
      // A reference such as "last" gives way to the id, so that the link stays true.
      location.replace(link(`runs/${view.runId}`, params));
      return 0;
    }
    const fresh = !run.view;
    take(run, view);
    if (fresh) {
      fill(head, title, meters);
      el.append(split);
    }
    if (newTitle([view.status, view.failed, view.failedOf, view.loopId, view.drive?.active]))
      fill(title, runTitle(view));
    if (newMeters([view.rev, view.clock])) fill(meters, runMeters(view, run.rows[0]));
    notices.draw();
    show(fresh);
    return FINISHED.has(view.status) && !view.drive?.active ? 0 : view.status === 'running' ? 400 : 1000;
  });
  return {
    el,
    key: event => run.view && tree.shortcut(event),
    update(next) {
      params = next;
      if (run.view) show(true);
    },
  };
}

function take(run, view) {
  for (const news of view.rows) {
    const known = run.rows[news.i];
    const row = { ...news, kids: known?.kids ?? [] };
    run.rows[row.i] = row;
    if (!known && row.i) run.rows[row.parent].kids.push(row.i);
    run.byAddress.set(row.address, row);
  }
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
      view.drive?.active && badge('driven by vernier ui'),
    ),
    h(
      'p.sub',
      h('span.mono', view.runId),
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
    meter('Tokens', tokens(spent.tokens ?? 0), spent.tokens ?? 0, budget.tokens, tokens),
    meter('Time', duration(clock), clock, budget.timeMs, ms => duration(ms).replace(/(?<=[hm])00[ms]$/, '')),
  ];
}
