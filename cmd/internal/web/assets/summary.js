// The first tab of a row: its records, told in order of what a reader asks first.

// LONG_TEXT is how much of a text is shown before the reader asks for all.
const LONG_TEXT = 6000;

function clipped(text, draw) {
  if (text.length <= LONG_TEXT) return draw(text);
  const el = h(
    'div',
    draw(`${text.slice(0, LONG_TEXT)}…`),
    h('button.more', { onclick: () => fill(el, draw(text)) }, `Show all ${count(text.length)} characters`),
  );
  return el;
}

const json = (title, value) => value != null && pretty(value) !== '{}' && section(title, clipped(pretty(value), code));

const refusalLine = r => [r.tool, r.subject, r.reason && `(${r.reason})`].filter(Boolean).join(' ');

function conversationOf(c) {
  if (c?.from) return `${c.branched ? 'a copy of that' : 'that'} of ${c.from}`;
  return c?.fresh && `fresh, as ${c.fresh}`;
}

function rowSummary(run, row, { records, files, answer }) {
  const all = type => records.filter(record => record.type === type),
    last = type => all(type).at(-1);
  const started = last('step_started'),
    result = last('step_result'),
    used = result?.usage,
    opened = last('block_started');
  const checks = last('contract')?.result.checks,
    command = row.executor === 'script',
    patch = files.find(f => f.role === 'patch');
  const text = result?.text && (result.output == null || !isJSON(result.text)) && uncoloured(result.text);
  return [
    story(run, records),
    facts(
      ['Executor', row.executor],
      ['In place of', started?.fallbackFor],
      ['Conversation', conversationOf(started?.conversation)],
      ['Billed to', result?.login],
      ['Started', records[0] && moment(records[0].at)],
      used
        ? ['Took', duration(used.durationMs)]
        : [
            'Took',
            row.end > row.start &&
              row.kids.length > 0 &&
              toneOf(stateOf(run, row)) !== 'live' &&
              duration(row.end - row.start),
          ],
      used
        ? [
            'Tokens',
            row.uncounted
              ? 'unknown: the executor reported none'
              : used.inputTokens + used.outputTokens > 0 && tokensInAndOut(used),
          ]
        : ['Tokens', (row.tokens || row.uncounted) && tokenCount(row.tokens, row.uncounted, count)],
      used
        ? ['Cost', !command && (used.costUsd == null ? 'unknown: the executor reported none' : usd(used.costUsd))]
        : ['Cost', (row.usd || row.unpriced) && cost(row.usd, row.unpriced)],
      [
        'Skills',
        row.skills?.length &&
          h(
            'span.badges',
            row.skills.map(s => (s.offered && s.evidence === 'none' ? badge(`${s.name}: offered`) : skillBadge(s))),
          ),
      ],
      [
        'May write',
        started && !run.view.legacy && (started.writes ? h('span.mono', started.writes.join(', ')) : 'nothing'),
      ],
      ['Must leave', started?.artifacts && h('span.mono', started.artifacts.join(', '))],
      ['Exit code', result?.exitCode],
      ['Reused', row.reused && 'from the parent run, which paid for it'],
    ),
    result?.error && section('Error', code(uncoloured(result.error)), result.advice && prose(result.advice)),
    checks?.length > 0 && section('Checks', checkList(run, checks, files, false)),
    result?.refusals && section('Refused', code(result.refusals.map(refusalLine).join('\n'))),
    changedFiles(all('effects')),
    changedArtifacts(run, all('effects')),
    text &&
      !(command && result.error) &&
      section(
        command ? 'Printed' : 'Answer',
        answer ? markdown(text, answer) : clipped(text, command ? code : prose),
        result.truncated && quiet('The journal keeps only its two ends.'),
      ),
    json('Input', opened?.input),
    json('Output', result?.output ?? last('block_ended')?.output ?? last('answer')?.output),
    patch && section('Saved unmerged', patch.problem ? quiet(patch.problem) : savedPatchView(run, patch.name)),
  ];
}

function tokensInAndOut(used) {
  const cached = used.cachedTokens ? ` (${count(used.cachedTokens)} cached)` : '';
  return `${count(used.inputTokens)} in${cached}, ${count(used.outputTokens)} out`;
}

function isJSON(text) {
  try {
    return JSON.parse(text) !== undefined;
  } catch {
    return false;
  }
}

function changedFiles(effects) {
  const kinds = new Map(),
    outOfScope = new Set(effects.at(-1)?.observation.unexpected);
  for (const { observation: seen } of effects) {
    for (const [i, path] of (seen.changed ?? []).entries()) kinds.set(path, kinds.get(path) ?? seen.kinds?.[i]);
  }
  const paths = [...new Set([...outOfScope, ...kinds.keys()])];
  return (
    paths.length > 0 &&
    section(
      'Changed',
      some(paths, 20, list =>
        h(
          'ul.files',
          list.map(path =>
            h(
              'li',
              h('span.mono.grow', path),
              outOfScope.has(path) && badge('out of scope', 'bad'),
              h('span.dim', kinds.get(path)),
            ),
          ),
        ),
      ),
    )
  );
}

const sizeOf = artifact => (artifact.kind === 'deleted' ? 'deleted' : plural(artifact.size ?? 0, 'byte'));

function runArtifacts(run) {
  const describe = a => h('span.dim', `${sizeOf(a)}, by ${a.by ?? 'hand'}`);
  return run.view.artifacts && section('Artifacts', artifactList(run, run.view.artifacts, describe));
}

function changedArtifacts(run, effects) {
  const latest = new Map(effects.flatMap(e => e.artifacts ?? []).map(a => [a.name, a])),
    outOfScope = new Set(effects.at(-1)?.unexpectedArtifacts);
  const isReplaced = a => run.view.artifacts?.find(now => now.name === a.name)?.sum !== a.sum;
  const describe = a => [
    outOfScope.has(a.name) && badge('out of scope', 'bad'),
    isReplaced(a) && badge('opens a later version'),
    h('span.dim', sizeOf(a)),
  ];
  return latest.size > 0 && section('Artifacts', artifactList(run, [...latest.values()], describe));
}

// story tells the decisions, and what people and drivers did.
function story(run, records) {
  const entries = records.map(record => [record, told(run, record)]).filter(([, entry]) => entry);
  return (
    entries.length > 0 &&
    h(
      'ol.story',
      entries.map(([record, [tone, label, text, more]]) =>
        h(
          'li',
          h(`span.state.${tone}`, icon(tone), label),
          h('div.grow', text && clipped(uncoloured(text), prose), more),
          h('span.dim.when', moment(record.at)),
        ),
      ),
    )
  );
}

function told(run, r) {
  const few = paths => paths.slice(0, 10).join(', ') + (paths.length > 10 ? ` and ${paths.length - 10} more` : '');
  switch (r.type) {
    case 'decision': {
      const d = r.decision,
        tone = { escalate: 'wait', retry: 'again', iterate: 'again' }[d.kind] ?? (d.cause ? 'bad' : 'good');
      return [
        tone,
        d.kind,
        d.summary,
        d.retryHint && disclosure('Hint for the next attempt', () => code(uncoloured(d.retryHint))),
      ];
    }
    case 'question':
      return ['wait', 'question', r.text];
    case 'answer':
      return [
        { approve: 'good', reject: 'bad' }[r.verdict] ?? 'again',
        r.verdict,
        [r.by && `by ${r.by}`, r.note].filter(Boolean).join(': '),
      ];
    case 'note':
      return [
        'none',
        `note ${r.number}`,
        `${[r.by && `by ${r.by}`, r.step && `for ${r.step}`].filter(Boolean).join(' ')}: ${r.text}`.replace(/^: /, ''),
      ];
    case 'note_delivered': {
      const text = run.view.notes?.find(note => note.number === r.number)?.text ?? '';
      return ['good', `note ${r.number}`, `came in its ${r.via === 'turn' ? 'running turn' : 'prompt'}: ${text}`];
    }
    case 'wait':
      return ['again', 'wait', `${duration(r.durationMs)}: ${r.reason}`];
    case 'setup_started':
      return ['again', 'set-up', r.command];
    case 'setup_ended':
      return r.ok
        ? ['good', 'tree ready', [duration(r.durationMs), ...(r.warnings ?? [])].join('\n')]
        : ['bad', 'tree not ready', r.error];
    case 'wait_ended':
      return ['again', 'wait ended', r.by && `by ${r.by}`];
    case 'step_skipped':
      return ['none', 'skipped', `${r.condition} is false`];
    case 'rollback': {
      const edited = r.edited ? `, with later edits to ${few(r.edited)}` : '';
      const saved = r.saved ? `; what was undone is in ${r.saved}` : '';
      const undone = [...r.paths, ...(r.artifacts ?? []).map(a => `artifact ${a.name}`)];
      return ['again', 'rollback', `put back ${few(undone) || 'nothing'}${edited}${saved}`];
    }
    case 'artifacts_edited':
      return ['none', 'edited', `${few(r.artifacts.map(a => a.name))}, by ${r.inherited ? 'the parent run' : 'hand'}`];
    case 'reload':
      return (r.changed || !r.reused) && ['again', 'reloaded', few(r.changed ?? []) || 'with other bindings'];
    case 'redo':
      return ['again', 'runs again', few([...(r.failed ?? []).map(f => f.address), ...(r.later ?? [])])];
    case 'merge':
      return r.merged
        ? ['good', 'merged', few(r.changed ?? []) || 'no changes']
        : ['bad', 'unmerged', r.conflicts && `conflicts in ${few(r.conflicts)}`];
    case 'block_ended':
      return !r.ok && ['bad', 'failed', r.error];
    case 'resumed':
      return [
        'again',
        'resumed',
        [
          r.budget && 'with a new budget',
          r.workdir && `in ${r.workdir}`,
          r.drift && `changed since it was pinned: ${few(r.drift)}`,
        ]
          .filter(Boolean)
          .join('; '),
      ];
    case 'rebind':
      return [
        'again',
        'rebound',
        Object.entries(r.bindings)
          .map(([step, b]) => `${step}: ${[b.executorId, ...(b.skills ?? []).map(s => s.name)].join(', ')}`)
          .join('\n'),
      ];
    case 'status':
      return [toneOf(r.status), r.status === 'needs_human' ? 'parked' : r.status, r.summary];
  }
}

function runSummary(run, { records }) {
  const meta = records.find(record => record.type === 'meta');
  if (!meta) return quiet('The journal has no first record.');
  const bindings = Object.entries(
    Object.assign({}, meta.pinned?.bindings, ...records.filter(r => r.type === 'rebind').map(r => r.bindings)),
  );
  const mono = text => text && h('span.mono', text),
    by = layer => layer && h('span.dim', ` by ${layer}`);
  return [
    story(run, records),
    json('Output', records.findLast(record => record.type === 'status')?.output),
    runArtifacts(run),
    json('Input', meta.inputs),
    bindings.length > 0 &&
      section(
        'Bindings',
        table(
          [
            ['Step', 'mono', ([step]) => step],
            ['Executor', '', ([, b]) => [b.executorId, by(b.executorBy)]],
            [
              'Skills',
              '',
              ([, b]) => [
                h(
                  'span.badges',
                  b.skills?.map(s => badge(s.name, 'skill')),
                  b.offered?.map(s => badge(`${s.name}: offered`)),
                ),
                b.skills && by(b.boundBy),
              ],
            ],
          ],
          bindings,
        ),
      ),
    section(
      'Pinned',
      facts(
        ['Loop', mono(meta.pinned?.source)],
        ['Digest', mono(meta.pinned?.digest)],
        ['Workdir', mono(meta.workdir)],
        ['Branch', mono(meta.worktree?.branch)],
        ['Sandbox', meta.sandbox && 'the kernel confines writes'],
        ['vernier', meta.vernier],
      ),
    ),
  ];
}
