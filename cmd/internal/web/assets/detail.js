// The details of one row, in tabs.

function detailPane(run, toTimeline) {
  const title = h('div.line.grow'),
    head = h('div.bar', title, h('button.plain.back', { onclick: toTimeline }, '↑ Timeline')),
    tabs = h('div.tabs', { role: 'tablist', onkeydown: key });
  const panel = h('div.panel', { role: 'tabpanel', tabindex: 0 });
  const newRow = changed(),
    newHead = changed(),
    newTabs = changed(),
    newPanel = changed();
  let row,
    wanted,
    detail,
    loaded,
    // live is the tab that a running attempt opened on. It stays when the attempt ends.
    live,
    turn = 0;

  function key(event) {
    const all = [...tabs.children],
      by = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!by || event.altKey) return;
    all.at((all.indexOf(document.activeElement) + by) % all.length).click();
    event.preventDefault();
  }

  function draw() {
    const all = tabsOf(run, row, detail, () => detail);
    if (live?.i !== row.i) live = { i: row.i };
    if (stateOf(run, row) === 'running') live.id = all.find(t => t.follows)?.id;
    const tab = all.find(t => t.id === wanted) ?? all.find(t => t.id === live.id) ?? all[0];
    if (newTabs([row.i, all, tab.id])) {
      const focused = tabs.contains(document.activeElement);
      fill(
        tabs,
        all.map(t =>
          h(
            'button',
            {
              role: 'tab',
              id: `tab-${t.id}`,
              'aria-selected': String(t === tab),
              tabindex: t === tab ? 0 : -1,
              onclick: () => go({ at: row.address || '.', tab: t.id }),
            },
            sentence(t.id),
            t.mark && h(`span.n.${t.tone ?? ''}`, t.mark),
          ),
        ),
      );
      if (focused) tabs.querySelector('[aria-selected=true]').focus();
    }
    // A steady tab never changes, or follows the run by itself.
    const basis = tab.steady || [
      detail.records.length,
      detail.omitted,
      detail.files.length,
      stateOf(run, row),
      !row.i && run.view.artifacts,
    ];
    if (!newPanel([row.i, tab.id, basis])) return;
    panel.setAttribute('aria-labelledby', `tab-${tab.id}`);
    const place = `${row.i} ${tab.id}`,
      same = panel.dataset.place === place;
    const top = same ? panel.scrollTop : 0;
    fill(panel, tab.draw());
    panel.dataset.place = place;
    panel.scrollTop = top;
  }

  async function show(next, tab) {
    [row, wanted] = [next, tab];
    const state = stateOf(run, row);
    if (newHead([row.i, state]))
      fill(title, h('h2.mono.grow', row.address || 'The whole run'), row.i > 0 && stateLabel(state));
    // A running attempt makes files without a record.
    if (
      !newRow([
        row.i,
        row.rev,
        state,
        state === 'running' && row.kind === 'attempt' && Math.floor(run.view.clock / 1000),
      ])
    )
      return loaded === row.i && draw();
    const mine = ++turn;
    try {
      const found = await request(`${run.path}/row`, { address: row.address });
      if (mine !== turn) return;
      [detail, loaded] = [found, row.i];
      draw();
    } catch (error) {
      if (mine !== turn) return;
      loaded = null;
      for (const forget of [newTabs, newPanel]) forget(null);
      fill(tabs);
      fill(panel, error.absent ? quiet(error.message) : failure(error));
    }
  }
  return { el: h('section.detail', head, tabs, panel), show };
}

// latest gives the row's details as they are at a later time.
function tabsOf(run, row, detail, latest) {
  const last = type => detail.records.findLast(record => record.type === type);
  const file = role => detail.files.find(f => f.role === role);
  const started = last('step_started'),
    result = last('step_result'),
    checks = last('contract')?.result.checks;
  const skills = started?.skills && [...(started.skills.resolved ?? []), ...(started.skills.offered ?? [])];
  const passed = checks?.filter(check => check.passed).length,
    printing = row.executor === 'script' && stateOf(run, row) === 'running';
  return [
    { id: 'summary', draw: () => (row.i ? rowSummary(run, row, detail) : runSummary(run, detail)) },
    file('prompt') && { id: 'prompt', steady: true, draw: () => fileView(run, file('prompt'), true) },
    skills?.length && {
      id: 'skills',
      mark: skills.length,
      draw: () => skillsGiven(run, started.skills, result, detail.records),
    },
    file('events') && {
      id: 'transcript',
      steady: true,
      follows: true,
      draw: () => transcriptView(run, row.i, file('events')),
    },
    (printing || printedFiles(detail).length) && {
      id: 'output',
      steady: true,
      follows: true,
      draw: () => outputView(run, row.i, latest),
    },
    checks?.length && {
      id: 'checks',
      mark: `${passed}/${checks.length}`,
      tone: passed < checks.length ? 'bad' : '',
      draw: () => checkList(run, checks, detail.files, true),
    },
    hasDiff(run, row) && {
      id: 'diff',
      steady: true,
      draw: () =>
        followedDiff(
          run,
          row.i,
          detail.records.flatMap(record => record.observation?.unexpected ?? []),
        ),
    },
    detail.records.length && { id: 'records', draw: () => recordList(run, detail) },
  ].filter(Boolean);
}

function downloadLink(run, name) {
  return !boot.stored && h('a', { href: apiURL(`${run.path}/download`, { name }) }, 'Download');
}

// fileView shows a file of the run. An exact one keeps its colour codes, spelt out.
function fileView(run, file, exact = false) {
  if (file.problem) return quiet(sentence(file.problem));
  const clean = exact ? text => text : uncoloured;
  return later(
    request(`${run.path}/file`, { name: file.name }).then(({ head, omitted, tail }) =>
      h(
        'div.file',
        h(
          'div.caption',
          h('span.mono.grow', file.name),
          file.size > 0 && h('span', bytes(file.size)),
          !omitted && copyButton(head),
          downloadLink(run, file.name),
        ),
        code(clean(head)),
        omitted && [h('p.gap', `${bytes(omitted)} left out`), code(clean(tail))],
      ),
    ),
  );
}

function checkList(run, checks, files, full) {
  return h(
    'ul.checks',
    checks.map((check, i) => {
      const log = full && files.find(f => f.check === i + 1),
        tone = check.passed ? 'good' : 'bad';
      return h(
        'li',
        h(
          'div.line',
          h(`span.state.${tone}`, { role: 'img', 'aria-label': check.passed ? 'passed' : 'failed' }, icon(tone)),
          h('span.mono', check.label),
        ),
        check.detail && (full || !check.passed) && code(uncoloured(check.detail)),
        log && disclosure('All that it printed', () => fileView(run, log)),
      );
    }),
  );
}

const LAYERS = { flag: 'a flag', config: 'the config', step: 'the step' };
const EVIDENCE = {
  embedded: 'its body was in the prompt',
  invoked: 'the agent’s skill tool loaded it',
  read: 'the agent read its SKILL.md',
  served: 'the agent got it over MCP',
  none: 'nothing shows that it reached the model',
};

function skillsGiven(run, delivery, result, records) {
  const card = (skill, offered) => {
    const load = result?.skills?.find(s => s.name === skill.name),
      layer = offered ? delivery.offeredBy : delivery.boundBy;
    const events = records.filter(record => record.type === 'skill' && record.skill === skill.name);
    const tone = load?.evidence !== 'none' ? 'good' : offered ? 'none' : 'bad';
    return h(
      'div.card',
      h(
        'h3',
        pageLink('skill', skill.name, { name: skill.name, dir: skill.dir, version: skill.digest }),
        badge(offered ? 'offered' : 'bound'),
      ),
      facts(
        [
          'Evidence',
          load
            ? [h(`span.state.${tone}`, icon(tone), load.evidence), h('span.dim', ` ${EVIDENCE[load.evidence] ?? ''}`)]
            : result
              ? 'not recorded'
              : 'not known yet',
        ],
        ['Tier', skill.origin],
        [offered ? 'Offered by' : 'Bound by', LAYERS[layer] ?? layer],
        ['Delivery', offered ? delivery.offeredVia : delivery.delivery],
        ['Digest', skill.digest && h('span.mono', skill.digest)],
        ['Source', h('span.mono', skill.dir)],
        ['Put back', load?.damage?.join(', ')],
        [
          'Requests',
          events.length &&
            events.map(e => h('div', e.event.replace('_', ' '), e.tool && ` ${e.tool}`, e.reason && `: ${e.reason}`)),
        ],
      ),
      skill.snapshot &&
        disclosure('SKILL.md of this run’s snapshot', () =>
          fileView(run, { name: `${skill.snapshot}/SKILL.md` }, true),
        ),
    );
  };
  return [delivery.resolved?.map(skill => card(skill, false)), delivery.offered?.map(skill => card(skill, true))];
}

function recordList(run, { records, omitted, files }) {
  const list = records.map(record =>
    disclosure([h('span.mono.grow', record.type), h('span.dim', record.seq ? `record ${record.seq}` : '')], () =>
      code(pretty(record)),
    ),
  );
  return [
    h('div.records', list[0], omitted && h('p.gap', `${plural(omitted, 'record')} left out`), list.slice(1)),
    files.length > 0 &&
      section(
        'Files',
        h(
          'ul.files',
          files.map(f =>
            h(
              'li',
              h('span.mono.grow', f.name),
              f.problem ? h('span.dim', 'not here') : [h('span.dim', bytes(f.size)), downloadLink(run, f.name)],
            ),
          ),
        ),
      ),
  ];
}
