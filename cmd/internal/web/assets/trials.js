// The trials of an eval or a search, and why each counts as it does. The filters are in the page's address.

const TRIALS_PER_PAGE = 50;
const isScored = trial => trial.result === 'passed' || trial.result === 'failed';
const trialVariant = trial => variantName({ ...trial, name: trial.variant });

const TRIAL_FILTERS = [
  ['', 'All', () => true],
  ['failed', 'Failed', trial => trial.result === 'failed'],
  ['passed', 'Passed', trial => trial.result === 'passed'],
  ['unscored', 'Not scored', trial => !isScored(trial)],
];

const startOf = (text, most = 600) => (text.length > most ? `${text.slice(0, most)}…` : text);

function failedCheck({ name, detail, evidence }) {
  return h(
    'li',
    h('span.state.bad', icon('bad'), h('span.unseen', 'Failed:')),
    h(
      'div.grow',
      name,
      evidence ? h('blockquote', h('span.dim', 'The judge: '), evidence) : detail && h('pre.dim', uncoloured(detail)),
    ),
  );
}

function whyItCounts(trial) {
  if (trial.result === 'passed') return null;
  const failed = trial.checks?.filter(check => !check.passed) ?? [];
  const why = uncoloured(trial.why ?? '');
  const repeats = failed.some(check => check.detail && why.includes(check.detail.split('\n')[0].slice(0, 40)));
  return h(
    'div.why',
    !isScored(trial) && h('p', 'It counts neither way.'),
    trial.result === 'failed' && trial.finished && h('p', 'Its run got to the end, but that is not what is scored.'),
    why && !repeats && h('p.prose', startOf(why)),
    failed.length > 0 && h('ul', failed.map(failedCheck)),
  );
}

function trialEntry(trial) {
  const name = [`${trialVariant(trial)} #${trial.number}`, trial.case && `, case ${trial.case}`];
  const opens = trial.runId && !boot.stored;
  return h(
    'li.trial',
    stateLabel(trial.result),
    opens ? h('a.open', { href: link(`runs/${trial.runId}`) }, name) : h('b', name),
    h('span.num.dim', usedTokens(trial.usage), ' tokens · ', usedCost(trial.usage)),
    h(
      'p.about',
      trial.stage && h('span', trial.stage),
      h('span.mono', trial.runId),
      trial.loaded?.length > 0 && h('span', `loaded ${trial.loaded.join(', ')}`),
    ),
    whyItCounts(trial),
  );
}

function trialFilters(trials, params) {
  const variants = [...new Set(trials.map(trialVariant))];
  const ofVariant = trials.filter(trial => !params.variant || trialVariant(trial) === params.variant);
  const choose = change => go({ ...params, from: '', ...change });
  const button = ([result, label, fits]) => {
    const n = ofVariant.filter(fits).length;
    const pressed = String(result === (params.result ?? ''));
    return h(
      'button',
      { name: label, 'aria-pressed': pressed, onclick: () => choose({ result }) },
      label,
      h('span.n', count(n)),
    );
  };
  return h(
    'div.filters',
    h('div.segments.grow', { role: 'group', 'aria-label': 'Result' }, TRIAL_FILTERS.map(button)),
    h(
      'select',
      { name: 'variant', 'aria-label': 'Variant', onchange: event => choose({ variant: event.target.value }) },
      h('option', { value: '' }, 'Every variant'),
      variants.map(name => h('option', { value: name, selected: name === params.variant }, name)),
    ),
  );
}

function trialList(page, from, total, params) {
  if (!total) return blank('No trial fits');
  const turn = (label, to) =>
    h(
      'button',
      { name: label, disabled: to < 0 || to >= total, onclick: () => go({ ...params, from: to || '' }) },
      label,
    );
  return [
    total > TRIALS_PER_PAGE &&
      h(
        'div.pager',
        h('span.grow', `${count(from + 1)} to ${count(from + page.length)} of ${count(total)}`),
        turn('Earlier', from - TRIALS_PER_PAGE),
        turn('Later', from + TRIALS_PER_PAGE),
      ),
    h('ol.group', page.map(trialEntry)),
  ];
}

// toFailures leads from the top of a report down to its failed trials.
function toFailures(failed) {
  function onclick() {
    go({ result: 'failed' });
    document.querySelector('.trials').scrollIntoView();
    document.querySelector('.trials [name=Failed]').focus();
  }
  return (
    failed > 0 && h('button.plain.failures', { name: 'failures', onclick }, `See why ${plural(failed, 'trial')} failed`)
  );
}

function trialsSection() {
  const filters = part(trialFilters),
    list = part(trialList);
  const el = figure('Trials', 'In their seeded order. Only a step’s first attempt is scored.', filters.el, list.el);
  el.classList.add('trials');
  el.hidden = true;
  function show(trials, params) {
    const [, , fits] = TRIAL_FILTERS.find(([result]) => result === params.result) ?? TRIAL_FILTERS[0];
    const chosen = trials.filter(trial => fits(trial) && (!params.variant || trialVariant(trial) === params.variant));
    const from = +params.from > 0 && +params.from < chosen.length ? +params.from : 0;
    el.hidden = !trials.length;
    filters.show(
      trials.map(({ variant, executor, result }) => ({ variant, executor, result })),
      params,
    );
    list.show(chosen.slice(from, from + TRIALS_PER_PAGE), from, chosen.length, params);
  }
  return { el, show };
}
