// Eval reports. Every rate is drawn with its interval, and the verdict is the report's own.

const VERDICT_TONES = { better: 'good', worse: 'bad' };
const variantName = v => (v.executor ? `${v.name} on ${v.executor}` : v.name);
const verdictBadge = v => badge(v.provisional ? `${v.verdict}, provisional` : v.verdict, VERDICT_TONES[v.verdict]);
const pValue = p => (p < 0.001 ? '<0.001' : p.toFixed(3));

const RATE_AXIS = { low: 0, high: 1, ticks: [0, 0.25, 0.5, 0.75, 1], write: percent };
const GAP_AXIS = { low: -1, high: 1, ticks: [-1, -0.5, 0, 0.5, 1], write: gap => (gap ? points(gap) : '0'), origin: 0 };
const along = (axis, value) => `${((value - axis.low) / (axis.high - axis.low)) * 100}%`;

function axisLabels(axis) {
  return h(
    'svg.axis',
    { 'aria-hidden': 'true' },
    axis.ticks.map(tick => h('text', { x: along(axis, tick), y: 12 }, axis.write(tick))),
  );
}

// interval draws an estimate as a dot, and its interval as a line. With no estimate there is only the grid.
function interval(axis, estimate, { low, high }, tone = '') {
  const x = value => along(axis, value),
    known = estimate != null;
  return h(
    `svg.interval.${tone}`,
    {
      role: 'img',
      'aria-label': known
        ? `${axis.write(estimate)}, 95% interval ${axis.write(low)} to ${axis.write(high)}`
        : 'no data',
    },
    axis.ticks.map(tick =>
      h(`line.${tick === axis.origin ? 'origin' : 'grid'}`, { x1: x(tick), x2: x(tick), y1: 0, y2: '100%' }),
    ),
    known && [
      h('line.range', { x1: x(low), x2: x(high), y1: '50%', y2: '50%' }),
      [low, high].map(end => h('line.range', { x1: x(end), x2: x(end), y1: '36%', y2: '64%' })),
      h('circle', { cx: x(estimate), cy: '50%', r: 4.5 }),
    ],
  );
}

// ratePlot takes rows of {group, name, rate, tone, end}. A group is named on its first row.
function ratePlot(rows, endHeading = '') {
  return h(
    'div.plot',
    some(rows, 120, list =>
      table(
        [
          ['', 'who', row => [row.group && h('span.groupname', row.group), h('span', row.name)]],
          [
            axisLabels(RATE_AXIS),
            'drawn',
            ({ rate, tone }) => interval(RATE_AXIS, rate.of ? rate.rate : null, rate, tone),
          ],
          ['Rate', 'num.a', ({ rate }) => (rate.of ? h('b', percent(rate.rate)) : '–')],
          [
            '95% interval',
            'num.dim.wide.b',
            ({ rate }) => (rate.of ? `${percent(rate.low)} to ${percent(rate.high)}` : ''),
          ],
          ['Count', 'num.dim.a', ({ rate }) => `${rate.count}/${rate.of}`],
          [endHeading, 'num.wide.b', row => row.end],
        ],
        list,
      ),
    ),
  );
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

function finding(v) {
  const d = v.difference,
    tone = VERDICT_TONES[v.verdict] ?? 'none';
  let text = 'has no trials to compare with the baseline’s yet.';
  if (d && v.verdict === 'within noise') {
    text = 'is within noise of the baseline.';
    if (d.trialsNeeded) text += ` A gap of this size takes about ${count(d.trialsNeeded)} trials of each to see.`;
  } else if (d) {
    const range = `${points(d.low)} to ${points(d.high)}`;
    text = `is ${v.verdict} than the baseline: ${points(d.estimate)} points, with a 95% interval of ${range}.`;
  }
  if (v.provisional) text += ' That is provisional: trials are left.';
  return h('li', h(`span.state.${tone}`, icon(tone)), h('span', h('b', variantName(v)), ` ${text}`));
}

function evalReport(report) {
  const variants = report.variants ?? [],
    others = variants.filter(v => v.verdict !== 'baseline'),
    compared = others.filter(v => v.difference);
  const tone = v => (v.verdict === 'baseline' ? 'none' : VERDICT_TONES[v.verdict]);
  const figure = (title, caption, body) => h('section.figure', h('h2', title), caption && quiet(caption), body);
  const rates = (title, caption, ratesOf) => {
    const rows = grouped(variants, ratesOf);
    return rows.length > 0 && figure(title, caption, ratePlot(rows));
  };
  const meter = (name, value) => h('div.meter', h('span.label', name), h('span.value', value));
  const trials = report.trials ?? [];
  const test = report.stopEarly ? 'a sequential test of paired trials' : 'an exact test, with Holm’s correction';
  return [
    h(
      'header.runhead',
      h(
        'div.title',
        h(
          'div.line',
          h('h1', report.subject),
          h('span.pill', stateLabel(report.status)),
          report.modelGraded && badge('model-graded', 'wait'),
        ),
        h('p.sub', h('span.mono', report.evalId), moment(report.startedAt), h('span', `seed ${report.seed}`)),
      ),
      h(
        'div.meters',
        meter('Scored trials', [
          count(variants.reduce((n, v) => n + v.trials, 0)),
          h('span.dim', ` of ${count(report.planned)}`),
        ]),
        meter('Cost', cost(report.spent.costUsd, report.spent.unpriced)),
        meter('Tokens', tokens(report.spent.tokens)),
      ),
    ),
    report.status !== 'done' &&
      report.status !== 'running' &&
      notice(toneOf(report.status), sentence(wordOf(report.status)), prose(sentence(report.summary))),
    others.length > 0 && h('ul.findings', others.map(finding)),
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
        h(
          'div.plot',
          table(
            [
              ['', 'who', variantName],
              [axisLabels(GAP_AXIS), 'drawn', v => interval(GAP_AXIS, v.difference.estimate, v.difference, tone(v))],
              ['Gap', 'num.a', v => h('b', points(v.difference.estimate))],
              ['95% interval', 'num.dim.wide.b', v => `${points(v.difference.low)} to ${points(v.difference.high)}`],
              ['p', 'num.dim.a', v => pValue(v.difference.adjustedP)],
              ['Verdict', 'num.wide.b', verdictBadge],
            ],
            compared,
          ),
        ),
      ),
    rates('Skill loading', 'From the journals, never from what the agent says of itself.', v => [
      { ...v.loaded, name: 'Loaded a skill' },
      { ...v.loadedRight, name: 'Loaded the right skill' },
      { ...v.loadedOnControl, name: 'Loaded on a control' },
    ]),
    rates('Checks', 'Of the trials that got as far as each check.', v => v.checks ?? []),
    rates('Cases', '', v => v.cases ?? []),
    figure(
      'Per trial',
      'Means over the scored trials. Outages are counted apart from failures.',
      table(
        [
          ['Variant', '', variantName],
          [
            'Skills',
            'wide',
            v =>
              h(
                'span.badges',
                v.skills?.map(s =>
                  badge(`${s.name} ${shortDigest(s.digest).slice(0, 7)}${s.offered ? ', offered' : ''}`, 'skill'),
                ),
              ),
          ],
          ['Tokens', 'num', v => (v.trials ? tokens(v.mean.tokens) : '–')],
          ['Cost', 'num', v => (v.trials ? cost(v.mean.costUsd, v.mean.unpriced) : '–')],
          ['Time', 'num', v => (v.trials ? duration(v.mean.timeMs) : '–')],
          ['Outages', 'num', v => v.outages],
          ['Unscored', 'num', v => v.unscored],
        ],
        variants,
      ),
    ),
    trials.length > 0 &&
      figure(
        'Trials',
        'In their seeded order.',
        some(trials, 25, list =>
          table(
            [
              ['Result', 'fit', t => stateLabel(t.result)],
              [
                'Trial',
                'fit',
                t =>
                  t.runId
                    ? pageLink(`runs/${t.runId}`, `${variantName({ ...t, name: t.variant })} #${t.number}`)
                    : t.variant,
              ],
              trials.some(t => t.case) && ['Case', '', t => t.case],
              ['Loaded', 'wide', t => t.loaded?.join(', ')],
              ['Why', 'dim.wide', t => t.why?.split('\n')[0].slice(0, 160)],
              ['Tokens', 'num', t => tokens(t.usage.tokens)],
              ['Cost', 'num', t => cost(t.usage.costUsd, t.usage.unpriced)],
            ],
            list,
          ),
        ),
      ),
  ];
}

// watched is a page that is drawn again whenever its answer changes.
function watched(path, draw, wait) {
  const alert = h('div'),
    body = h('div'),
    el = h('div.page.narrow', alert, body),
    fresh = changed();
  poll(el, alert, async () => {
    const answer = await request(path);
    if (fresh(answer)) fill(body, draw(answer));
    return wait(answer);
  });
  return { el };
}

function evalPage(id) {
  return watched(`evals/${id}`, evalReport, report => (report.status === 'done' ? 0 : 2000));
}

function scoreBadge(v) {
  const tone = v.provisional ? undefined : VERDICT_TONES[v.verdict];
  return badge(`${variantName(v)} ${v.passed}/${v.trials}${tone ? `, ${v.verdict}` : ''}`, tone);
}

function evalsPage() {
  const draw = reports => [
    h('h1', 'Evals'),
    reports.length
      ? h(
          'div.runs',
          some(reports, 100, list =>
            table(
              [
                ['Status', 'fit', r => stateLabel(r.status)],
                ['Subject', 'name', r => h('a.open', { href: link(`evals/${r.evalId}`) }, r.subject)],
                ['Passed', '', r => h('span.badges', r.variants?.map(scoreBadge))],
                ['Cost', 'num.wide', r => cost(r.spent.costUsd, r.spent.unpriced)],
                ['Started', 'num.dim.wide', r => moment(r.startedAt)],
              ],
              list,
            ),
          ),
        )
      : blank(
          'No evals yet',
          h('code', 'vernier eval RUN STEP --variant none= --variant new=SKILL'),
          ' measures whether a skill helps.',
        ),
  ];
  return watched('evals', draw, () => 3000);
}
