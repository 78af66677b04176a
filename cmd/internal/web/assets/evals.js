// The list of evals and searches, and the page of either. A search's trials name it as their eval.

function evalPage(id, params) {
  const alert = h('div'),
    report = part(answer => (answer.search ? searchResult(answer) : evalReport(answer))),
    edits = editsSection(),
    trials = trialsSection();
  const el = h('div.page.narrow.report', alert, report.el, edits.el, trials.el);
  let all = [];
  poll(el, alert, async () => {
    const answer = await request(`evals/${id}`);
    if (answer.search) edits.show(answer);
    all = answer.search ? searchTrials(answer.stages) : (answer.trials ?? []);
    report.show({ ...answer, trials: null, stages: null });
    trials.show(all, params);
    // One that is done can still be resumed, or have its patch applied.
    return (answer.search ?? answer).status === 'done' ? 15000 : 2000;
  });
  function update(next) {
    params = next;
    trials.show(all, params);
  }
  return { el, update };
}

function scoreBadge(v) {
  const verdict = VERDICT_TONES[v.verdict] && `, ${v.provisional ? 'provisionally ' : ''}${v.verdict}`;
  return badge(`${variantName(v)} ${v.passed}/${v.trials}${verdict ?? ''}`, verdictTone(v));
}

function searchBadge(r) {
  if (r.verdict === 'no data') return badge(`${plural(r.trials, 'trial')}, no verdict yet`);
  return badge(r.applied ? `${r.verdict}, applied` : r.verdict, VERDICT_TONES[r.verdict]);
}

// evalsTable lists evals and searches together, the newest first.
function evalsTable(evals, searches) {
  const rows = [
    ...evals.map(r => ({ ...r, id: r.evalId, title: r.subject, result: () => r.variants?.map(scoreBadge) })),
    ...searches.map(r => ({ ...r, title: `improving ${r.skill} on ${r.subject}`, result: () => searchBadge(r) })),
  ].sort((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt));
  const columns = [
    ['Status', 'fit', r => stateLabel(r.status)],
    [
      'Subject and result',
      'name',
      r => [h('a.open', { href: link(`evals/${r.id}`) }, r.title), h('div.badges', [r.result()])],
    ],
    ['Cost', 'num.wide', r => usedCost(r.spent)],
    ['Started', 'num.dim.wide', r => moment(r.startedAt)],
  ];
  return h(
    'div.runs.evals',
    some(rows, 100, list => table(columns, list)),
  );
}

function evalsPage() {
  const alert = h('div');
  const list = part((evals, searches) =>
    evals.length + searches.length
      ? evalsTable(evals, searches)
      : blank(
          'No evals yet',
          h('code', 'vernier eval RUN STEP --variant none= --variant new=SKILL'),
          ' measures whether a skill helps.',
        ),
  );
  const el = h('div.page.narrow', h('h1', 'Evals'), alert, list.el);
  poll(el, alert, async () => {
    list.show(...(await Promise.all([request('evals'), request('improvements')])));
    return 3000;
  });
  return { el };
}
