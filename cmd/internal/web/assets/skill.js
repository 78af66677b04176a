// A skill's page: its files, what lint finds, its versions, and the runs and evals that had it.
// In its address, `name` and `dir` say which skill, `version` and `file` what to read, and `base` what to compare with.

function lintFinding({ level, file, line, message, rule }, dir) {
  const where = file.startsWith(`${dir}/`) ? file.slice(dir.length + 1) : file.split('/').pop();
  return h(
    'li',
    badge(level, level === 'error' ? 'bad' : 'wait'),
    h('span.grow', message, ' ', h('span.mono.dim', `${where}${line ? `:${line}` : ''} [${rule}]`)),
  );
}

function skillHead({ name, skill, others, tools, advice, findings }) {
  const otherLink = other =>
    h(
      'div',
      pageLink('skill', other.dir, { name, dir: other.dir }),
      ' ',
      badge(other.origin),
      ' ',
      !other.shadowed && badge('wins', 'skill'),
    );
  const problems = [
    ...(findings ?? []).map(finding => lintFinding(finding, skill.dir)),
    ...(advice ?? []).map(text => h('li', badge('advice'), h('span.grow', text))),
  ];
  return [
    h(
      'div.line.skillhead',
      h('h1', name),
      skill ? [badge(skill.origin), skillBadges(skill)] : badge('not in the inventory'),
    ),
    skill
      ? skill.description && h('p.prose', skill.description)
      : h('p', 'It was given by its path, or has been removed. Runs keep the versions that they had.'),
    facts(
      ['Source', skill && h('span.mono', skill.dir)],
      [skill?.shadowed ? 'Shadowed by' : 'Shadows', others?.length > 0 && others.map(otherLink)],
      ['Tools', tools?.join(', ')],
      ['Lint', skill && (problems.length ? h('ul.lint', problems) : 'Nothing to fix')],
    ),
  ];
}

// versionsOf puts the skill's files as they are now first. A version whose `key` is '' is read from them.
function versionsOf({ skill, digest, history }) {
  const current = history.filter(v => v.current);
  const unused = skill && !current.length ? [{ digest, current: true, runs: [], trials: 0 }] : [];
  return [...unused, ...current, ...history.filter(v => !v.current)].map((v, i) => ({
    ...v,
    key: skill && i === 0 ? '' : v.digest,
    label: v.digest ? shortDigest(v.digest) : 'the files now',
  }));
}

function versionSelect(name, label, versions, chosen, params) {
  const when = v => (v.current ? 'current' : new Date(v.lastUsed).toLocaleDateString());
  const option = v => h('option', { value: v.key, selected: v.key === chosen }, `${v.label} (${when(v)})`);
  const choose = event => go({ ...params, [name]: event.target.value || 'now' });
  return h('label.line', label, h('select', { name, onchange: choose }, versions.map(option)));
}

// withFileLinks gives each link to another file of the skill the route of that file.
function withFileLinks(nodes, from, files, params) {
  return nodes.map(node => {
    const target = node.url && !node.follow && URL.parse(node.url, `skill:/${encoded(from)}`);
    const file =
      target?.protocol === 'skill:' && files.find(name => URL.parse(`skill:/${name}`).pathname === target.pathname);
    const children = node.children && withFileLinks(node.children, from, files, params);
    return { ...node, children, route: file && file !== from && link('skill', { ...params, file }) };
  });
}

function skillFileView(file, files, params) {
  if (!file) return quiet('This version has no such file.');
  if (file.binary) return quiet(`A binary file of ${bytes(file.size)}.`);
  return [
    file.tree ? markdown(file.text, withFileLinks(file.tree, file.name, files, params)) : code(file.text),
    file.cut && h('p.gap', `This is the start of ${bytes(file.size)}.`),
  ];
}

function skillFiles({ files, file }, params) {
  const chosen = params.file ?? 'SKILL.md';
  const entry = name =>
    h(
      'li',
      h(
        'a.open.mono',
        { href: link('skill', { ...params, file: name }), 'aria-current': name === chosen && 'true' },
        name,
      ),
    );
  return h(
    'div.skillfiles',
    h(
      'nav',
      { 'aria-label': 'Files' },
      some(files ?? [], 100, list => h('ul', list.map(entry))),
    ),
    h('article', skillFileView(file, files, params)),
  );
}

function versionsTable(versions, params) {
  const ofRuns = write => v => (v.stats ? write(v.stats) : '–');
  const name = v => [
    h('a.open.mono', { href: link('skill', { name: params.name, dir: params.dir, version: v.key }) }, v.label),
    v.current && badge('current', 'skill'),
    v.firstEval
      ? quiet('first tried in ', pageLink(`evals/${v.firstEval}`, v.firstEval))
      : v.elsewhere && quiet(`from ${v.elsewhere}`),
  ];
  const columns = [
    ['Version', 'name', name],
    ['Runs', 'num', v => count(v.stats?.runs ?? 0)],
    ['Trials', 'num', v => count(v.trials)],
    ['Loaded', 'num.wide', ofRuns(s => `${count(s.loaded)} of ${count(s.attempts)}`)],
    [
      'First time',
      'num',
      ofRuns(s => (s.firstAttempts ? `${count(s.firstPassed)} of ${count(s.firstAttempts)}` : '–')),
    ],
    ['Cost', 'num.wide', ofRuns(s => cost(s.costUsd, s.unknownCostAttempts))],
    ['Last used', 'num.dim.wide', v => (v.lastUsed ? moment(v.lastUsed) : 'never')],
  ];
  return some(versions, 20, list => table(columns, list));
}

function skillDiff({ text, notCompared }) {
  return [
    text ? diffView({ text }) : !notCompared && quiet('These two have the same files.'),
    notCompared && quiet(`Too large to compare: ${notCompared.join(', ')}`),
  ];
}

function skillRuns(view, versions) {
  const runs = versions
    .flatMap(v => v.runs.map(run => ({ ...run, version: v })))
    .sort((a, b) => Date.parse(b.startedAt) - Date.parse(a.startedAt));
  const trials = versions.reduce((n, v) => n + v.trials, 0);
  const measured = view.evals.length + view.searches.length > 0;
  if (!runs.length) {
    if (trials || measured) return quiet(`Only evals have used it${trials ? `, in ${plural(trials, 'trial')}` : ''}.`);
    return quiet(
      view.skill?.shadowed ? 'No run has used it. Its name gives the skill that shadows it.' : 'No run has used it.',
    );
  }
  const columns = [
    ['Status', 'fit', run => stateLabel(run.status)],
    [
      'Run',
      'name',
      run => [h('a.open', { href: link(`runs/${run.runId}`) }, run.runId), run.about && h('div.dim', run.about)],
    ],
    ['Version', 'mono.wide', run => [run.version.label, run.version.current && badge('current', 'skill')]],
    ['Started', 'num.dim.wide', run => moment(run.startedAt)],
  ];
  return [
    h(
      'div.runs',
      some(runs, 50, list => table(columns, list)),
    ),
    versions.some(v => v.stats?.runs > v.runs.length) &&
      h('p.pager', pageLink('runs', 'Older ones are in the list of runs', { q: view.name })),
  ];
}

function skillVersions(view, versions, params, { version, base }) {
  const selects = [
    versionSelect('base', 'From', versions, base, params),
    versionSelect('version', 'to', versions, version, params),
  ];
  return [
    versionsTable(versions, params),
    quiet('“First time” counts the steps that passed on their first attempt, without trials. ', view.note),
    versions.length > 1 && figure('Changes', '', h('div.filters', selects)),
  ];
}

function skillEvals({ name, evals, searches }) {
  if (evals.length + searches.length) return evalsTable(evals, searches);
  return blank('No eval has measured it', h('code', `vernier eval RUN STEP --variant none= --variant with=${name}`));
}

// Each tab draws its top from the skill's view. One that has a route draws that route's answer below.
const SKILL_TABS = {
  files: {
    top: (_, versions, params, { version }) =>
      versions.length > 1 && h('div.filters', versionSelect('version', 'Version', versions, version, params)),
    route: 'skill/file',
    below: skillFiles,
  },
  versions: { top: skillVersions, route: 'skill/diff', below: skillDiff },
  runs: { top: skillRuns },
  evals: { top: skillEvals },
};

function skillTop(tab, view, params) {
  const versions = versionsOf(view),
    chosen = chosenVersions(versions, params);
  return [
    chosen.missing && quiet('No run that is left has the version in this address, so this is the latest.'),
    SKILL_TABS[tab].top(view, versions, params, chosen),
  ];
}

function skillTabs(counts, tab, params) {
  const one = name =>
    h(
      'a',
      { name, href: link('skill', { ...params, tab: name }), 'aria-current': name === tab && 'page' },
      sentence(name),
      name in counts && h('span.n', count(counts[name])),
    );
  return h('nav.skilltabs', { 'aria-label': 'Parts of the skill' }, Object.keys(SKILL_TABS).map(one));
}

// chosenVersions returns the keys of the version to read, and of the one to compare it with.
// By default that is the one that runs had before, as a search's trials have many that were never kept.
function chosenVersions(versions, params) {
  const indexOf = digest => (digest === 'now' ? 0 : versions.findIndex(v => digest && v.digest === digest));
  const at = Math.max(indexOf(params.version), 0);
  const baseAt = indexOf(params.base),
    older = versions.slice(at + 1);
  const base = baseAt >= 0 ? versions[baseAt] : (older.find(v => v.stats) ?? older[0] ?? versions[0]);
  return { version: versions[at].key, base: base.key, missing: !!params.version && indexOf(params.version) < 0 };
}

function skillPage(params) {
  const alert = h('div'),
    head = part(skillHead),
    tabs = part(skillTabs),
    top = part(skillTop),
    below = part((tab, answer, place) => answer && SKILL_TABS[tab].below(answer, place));
  const el = h('div.page.narrow.skillpage', alert, head.el, tabs.el, top.el, below.el);

  const look = poll(el, alert, async current => {
    const tab = Object.hasOwn(SKILL_TABS, params.tab) ? params.tab : 'files';
    const view = await request('skill', { name: params.name, dir: params.dir, version: params.version });
    if (!current()) return 0;
    const { name, skill, others, tools, advice, findings } = view;
    // With the skill's folder in its links, a change of version cannot lead to another skill of this name.
    const place = { ...params, name, dir: skill?.dir };
    const versions = versionsOf(view),
      runs = view.versions.reduce((n, v) => n + v.runs, 0);
    head.show({ name, skill, others, tools, advice, findings });
    tabs.show({ versions: versions.length, runs, evals: view.evals.length + view.searches.length }, tab, place);
    top.show(tab, view, place);

    const { version, base } = chosenVersions(versions, params);
    const route = (tab !== 'versions' || versions.length > 1) && SKILL_TABS[tab].route;
    let answer = null;
    try {
      if (route) answer = await request(route, { ...place, version, base });
    } finally {
      if (current()) below.show(tab, answer, place);
    }
    return 3000;
  });
  function update(next) {
    params = next;
    look();
  }
  return { el, update };
}
