// An eval's report. Every rate is drawn with its interval, and the verdict is the report's own.

const VERDICT_TONES = { better: 'good', worse: 'bad' };
const variantName = v => (v.executor ? `${v.name} on ${v.executor}` : v.name);
const pValue = p => (p < 0.001 ? '<0.001' : p.toFixed(3));

// A verdict gets its colour only once it is final.
const verdictTone = v => (v.provisional ? undefined : VERDICT_TONES[v.verdict]);
const verdictBadge = v => badge(v.provisional ? `${v.verdict}, provisional` : v.verdict, verdictTone(v));

const usedCost = usage => cost(usage.costUsd, usage.unpriced);
// A report of the first release does not count the attempts that gave no tokens.
const usedTokens = usage => tokenCount(usage.tokens, usage.uncounted ?? (usage.tokens ? 0 : usage.unpriced));

// reportHead begins the page of an eval or a search, and says why it stopped if it is not done.
function reportHead(report, title, id, trials) {
  const meter = (name, value) => h('div.meter', h('span.label', name), h('span.value', value));
  const stopped = report.status !== 'done' && report.status !== 'running';
  const resume = `${report.onPool ? 'vernier-fleet' : 'vernier'} ${report.evalId ? 'eval' : 'improve'} --resume ${id}`;
  return [
    h(
      'header.runhead',
      h(
        'div.title',
        h(
          'div.line',
          h('h1', title),
          h('span.pill', stateLabel(report.status)),
          report.modelGraded && badge('model-graded', 'wait'),
        ),
        h('p.sub', h('span.mono', id), moment(report.startedAt), h('span', `seed ${report.seed}`)),
      ),
      h(
        'div.meters',
        meter('Scored trials', trials),
        meter('Cost', usedCost(report.spent)),
        meter('Tokens', usedTokens(report.spent)),
      ),
    ),
    stopped &&
      notice(
        toneOf(report.status),
        sentence(wordOf(report.status)),
        h('p', sentence(report.summary)),
        h('code', resume),
      ),
    report.warnings &&
      notice(
        'wait',
        'Warnings',
        report.warnings.map(warning => h('p', sentence(warning))),
      ),
  ];
}

const findingLine = (tone, ...text) => h('li', h(`span.state.${tone}`, icon(tone)), h('span', text));

function finding(v) {
  const d = v.difference;
  let text = 'has no trials to compare with the baseline’s yet.';
  if (d && v.verdict === 'within noise') {
    text = 'is within noise of the baseline.';
    if (d.trialsNeeded) text += ` A gap of this size takes about ${count(d.trialsNeeded)} trials of each to see.`;
  } else if (d) {
    const range = `${points(d.low)} to ${points(d.high)}`;
    text = `is ${v.verdict} than the baseline: ${points(d.estimate)} points, with a 95% interval of ${range}.`;
  }
  if (v.provisional) text += ' That is provisional: trials are left.';
  return findingLine(verdictTone(v) ?? 'none', h('b', variantName(v)), ` ${text}`);
}

// grouped gives a row for each variant under each name that ratesOf finds.
function grouped(variants, ratesOf) {
  const names = [
    ...new Set(
      variants.flatMap(v =>
        ratesOf(v)
          .filter(rate => rate.of)
          .map(rate => rate.name),
      ),
    ),
  ];
  return names.flatMap(name =>
    variants.map((v, i) => ({
      group: i ? '' : name,
      name: variantName(v),
      tone: v.verdict === 'baseline' ? 'none' : '',
      rate: ratesOf(v).find(rate => rate.name === name) ?? { count: 0, of: 0 },
    })),
  );
}

function variantSkills(v) {
  const one = ({ name, digest, offered }) =>
    h(
      'span',
      pageLink('skill', name, { name, version: digest }),
      ' ',
      h('span.mono.dim', shortDigest(digest)),
      offered && ', offered',
    );
  return h('span.skillsof', v.skills?.length ? v.skills.map(one) : h('span.dim', 'no skills'));
}

function variantsTable(variants) {
  const mean = write => v => (v.trials ? write(v.mean) : '–');
  return table(
    [
      ['Variant and its skills', 'name', v => [h('b', variantName(v)), variantSkills(v)]],
      ['Tokens', 'num', mean(usedTokens)],
      ['Cost', 'num', mean(usedCost)],
      ['Time', 'num', mean(usage => duration(usage.timeMs))],
      variants.some(v => v.outages) && ['Outages', 'num', v => v.outages],
      variants.some(v => v.unscored) && ['Unscored', 'num', v => v.unscored],
    ],
    variants,
  );
}

function gapPlot(variants) {
  return plot(
    GAP_AXIS,
    [
      ['Gap', 'num.a', v => h('b', points(v.difference.estimate))],
      ['95% interval', 'num.dim.wide.b', v => `${points(v.difference.low)} to ${points(v.difference.high)}`],
      ['p', 'num.dim.a', v => pValue(v.difference.adjustedP)],
      ['Verdict', 'num.wide.c', verdictBadge],
    ],
    variants.map(v => ({
      ...v,
      name: variantName(v),
      drawn: () => interval(GAP_AXIS, v.difference.estimate, v.difference, verdictTone(v)),
    })),
  );
}

function evalReport(report) {
  const variants = report.variants ?? [],
    others = variants.filter(v => v.verdict !== 'baseline'),
    compared = others.filter(v => v.difference);
  const tone = v => (v.verdict === 'baseline' ? 'none' : verdictTone(v));
  const rates = (title, caption, ratesOf) => {
    const rows = grouped(variants, ratesOf);
    return rows.length > 0 && figure(title, caption, ratePlot(rows));
  };
  const scored = variants.reduce((n, v) => n + v.trials, 0);
  const test = report.stopEarly ? 'a sequential test of paired trials' : 'an exact test, with Holm’s correction';
  return [
    reportHead(report, report.subject, report.evalId, [count(scored), h('span.dim', ` of ${count(report.planned)}`)]),
    others.length > 0 && h('ul.findings', others.map(finding)),
    toFailures(variants.reduce((n, v) => n + v.trials - v.passed, 0)),
    figure(
      'Passed on the first attempt',
      `${report.modelGraded ? 'Graded by a model' : 'Scored by contracts'}. Lines are 95% Wilson intervals.`,
      ratePlot(
        variants.map(v => ({ name: variantName(v), rate: v.passRate, tone: tone(v), end: verdictBadge(v) })),
        'Verdict',
      ),
    ),
    compared.length > 0 &&
      figure(
        'Difference from the baseline',
        `In points. The interval describes the gap; the verdict comes from ${test}.`,
        gapPlot(compared),
      ),
    figure(
      'Variants',
      'Means over the scored trials. Outages are counted apart from failures.',
      variantsTable(variants),
    ),
    rates('Skill loading', 'From the journals, never from what the agent says of itself.', v => [
      { ...v.loaded, name: 'Loaded a skill' },
      { ...v.loadedRight, name: 'Loaded the right skill' },
      { ...v.loadedOnControl, name: 'Loaded on a control' },
    ]),
    rates('Checks', 'Of the trials that got as far as each check.', v => v.checks ?? []),
    rates('Cases', '', v => v.cases ?? []),
  ];
}
