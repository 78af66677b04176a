// The list of runs. The server filters and pages it.

function runsPage(params) {
  const set = change => go({ ...params, from: '', ...change });
  const search = h('input', {
    type: 'search',
    placeholder: 'Input, skill, step or id',
    'aria-label': 'Filter by input, skill, step or id',
    oninput: () => set({ q: search.value }),
  });
  const loops = h('select', { 'aria-label': 'Loop', onchange: () => set({ loop: loops.value }) });
  const trials = h('input', { type: 'checkbox', onchange: () => set({ trials: trials.checked ? 1 : '' }) });
  const statuses = h('div.segments', { role: 'group', 'aria-label': 'Status' });
  const alert = h('div'),
    list = h('div.runs');
  const el = h(
    'div.page',
    h('div.line', h('h1.grow', 'Runs'), h('a.button.primary', { href: link('start') }, 'Start a run')),
    h('div.filters', statuses, h('span.grow'), h('label', trials, 'Eval trials'), loops, search),
    alert,
    list,
  );
  const newLoops = changed(),
    newList = changed();

  function draw(found) {
    if (newLoops([found.loops, params.loop])) {
      fill(
        loops,
        h('option', { value: '' }, 'All loops'),
        [...new Set([...found.loops, params.loop])].filter(Boolean).map(id => h('option', { value: id }, id)),
      );
      loops.value = params.loop ?? '';
    }
    if (!newList([found, params])) return;
    const focused = document.activeElement.dataset?.key;
    const segment = (name, n, status = '', needs = '') =>
      h(
        'button',
        {
          'aria-pressed': String((params.status ?? '') === status && (params.needs ?? '') === needs),
          'data-key': `status ${name}`,
          onclick: () => set({ status, needs }),
        },
        name,
        h('span.n', count(n)),
      );
    // "Needs me" stands for the parked runs, unless a link asks for just those.
    const offered = status => params.status === status || (found.statuses[status] && status !== 'needs_human');
    fill(
      statuses,
      segment(
        'All',
        Object.values(found.statuses).reduce((a, b) => a + b, 0),
      ),
      (found.needs > 0 || params.needs) && segment('Needs me', found.needs, '', '1'),
      ['running', 'needs_human', 'interrupted', 'done', 'stopped', 'damaged', 'unreadable']
        .filter(offered)
        .map(status => segment(sentence(wordOf(status)), found.statuses[status] ?? 0, status)),
    );
    if (found.matched) fill(list, runsTable(found.runs), pager(found));
    else if (found.loops.length)
      fill(list, blank('No run fits these filters', h('a', { href: link('runs') }, 'Show all runs')));
    else
      fill(
        list,
        blank('No runs yet', pageLink('start', 'Start one'), ' here, or with ', h('code', 'vernier run LOOP'), '.'),
      );
    if (focused) el.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }

  function pager({ from, perPage, matched, runs }) {
    const turn = (name, to, disabled) =>
      h(
        'button',
        {
          disabled,
          'data-key': name,
          onclick: () => {
            go({ ...params, from: to || '' }, true);
            scrollTo(0, 0);
          },
        },
        name,
      );
    return h(
      'div.pager',
      h('span.grow', `${count(from + 1)}–${count(from + runs.length)} of ${count(matched)}`),
      matched > perPage && [
        turn('Newer', Math.max(from - perPage, 0), !from),
        turn('Older', from + perPage, from + perPage >= matched),
      ],
    );
  }

  function sync() {
    if (document.activeElement !== search) search.value = params.q ?? '';
    trials.checked = !!params.trials;
  }
  sync();
  const refresh = poll(el, alert, async current => {
    const found = await request('runs', params);
    if (current()) draw(found);
    return 2000;
  });
  return {
    el,
    update(next) {
      params = next;
      sync();
      refresh();
    },
  };
}

function whyItWaits({ status, needs, waiting, problem }) {
  if (needs) return h('div.why.wait', uncoloured(needs));
  if (problem) return h('div.why.bad', problem);
  return status === 'running' && waiting && h('div.why', 'Waits until ', moment(waiting.until), `: ${waiting.reason}`);
}

function listedTokens({ totals, unknownTokenAttempts }) {
  const known = totals.inputTokens + totals.outputTokens;
  // What has cost money has used tokens.
  return !known && totals.costUsd > 0 ? '?' : tokenCount(known, unknownTokenAttempts);
}

function runsTable(runs) {
  return table(
    [
      [
        'Status',
        'fit',
        run => [
          stateLabel(run.status),
          run.failed > 0 && h('div', failedBadge(run)),
          h('div.started.dim', moment(run.startedAt)),
        ],
      ],
      [
        'Loop',
        'name',
        run => [
          h(
            'a.open',
            { href: link(`runs/${run.runId}`), 'data-key': run.runId, title: run.problem },
            run.loopId || run.runId,
          ),
          run.legacy && badge('Node.js'),
          run.parent && badge(run.redo ? 'rerun' : 'fork'),
          run.evalId && badge('trial'),
          run.about && h('div.about', run.about),
          whyItWaits(run),
        ],
      ],
      ['Run', 'mono.dim.wide.fit', run => run.runId],
      ['Last step', 'wide', run => run.lastStep],
      ['Attempts', 'num.wide', run => count(run.totals.attempts)],
      ['Tokens', 'num.wide', listedTokens],
      ['Cost', 'num', run => cost(run.totals.costUsd, run.totals.unknownCostAttempts)],
      ['In attempts', 'num.wide', run => duration(run.totals.durationMs)],
      ['Started', 'num.dim.wide', run => moment(run.startedAt)],
    ],
    runs,
  );
}
