// Estimates, drawn with their intervals.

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

// plot takes rows of {group, name, drawn}, and further columns as `table` does. A group is named above its first row.
function plot(axis, columns, rows) {
  const heading = (kind, ...name) => h(`th.${kind}`, { scope: 'col' }, name);
  const head = () =>
    h(
      'tr',
      heading('who', h('span.unseen', 'Name')),
      heading('drawn', h('span.unseen', 'Plot'), axisLabels(axis)),
      columns.map(([name, kind]) => heading(kind, name || h('span.unseen', 'Note'))),
    );
  const line = row => [
    row.group && h('tr', h('th.groupname', { colspan: columns.length + 2 }, row.group)),
    h(
      'tr',
      h('td.who', row.name),
      h('td.drawn', row.drawn()),
      columns.map(([, kind, cell]) => h(`td.${kind}`, [cell(row)])),
    ),
  ];
  return some(rows, 120, list => h('div.plot', h('table', h('thead', head()), h('tbody', list.map(line)))));
}

// ratePlot takes rows of {group, name, rate, tone, end}.
function ratePlot(rows, endHeading = '') {
  return plot(
    RATE_AXIS,
    [
      ['Rate', 'num.a', ({ rate }) => (rate.of ? h('b', percent(rate.rate)) : '–')],
      ['95% interval', 'num.dim.wide.b', ({ rate }) => rate.of > 0 && `${percent(rate.low)} to ${percent(rate.high)}`],
      ['Count', 'num.dim.a', ({ rate }) => `${rate.count}/${rate.of}`],
      [endHeading, 'num.wide.c', row => row.end],
    ],
    rows.map(row => ({
      ...row,
      drawn: () => interval(RATE_AXIS, row.rate.of ? row.rate.rate : null, row.rate, row.tone),
    })),
  );
}

const figure = (title, caption, ...body) => h('section.figure', h('h2', title), caption && quiet(caption), body);
