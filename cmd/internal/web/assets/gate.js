// A question or an escalation: why it waits, what it is about, and the form that answers it.

const CAUSES = {
  failed: 'failed',
  scope: 'changed files out of scope',
  setup: 'needs a login or set-up',
  outage: 'cannot reach its model',
  unloaded: 'did not load its skills',
  interrupted: 'was interrupted',
  budget: 'is out of budget',
  own_budget: 'has spent a budget of its own',
  stall: 'has stalled',
  passes: 'has used all its passes',
  conflict: 'has branches that conflict',
  expression: 'cannot evaluate an expression',
  secret: 'needs a secret that has changed',
  conversation: 'cannot go on with its conversation',
  commit: 'had its closing commit refused',
  hooks: 'has changed the hooks of its closing commit',
};

const GATES_SHOWN = 3;

// gateList keeps the card of each gate for as long as that waits, and with it all that was typed there.
function gateList(run) {
  const list = h('div'),
    more = h('div'),
    newList = changed();
  const cards = new Map();
  let limit = GATES_SHOWN;

  function draw() {
    const { gates } = run.view;
    const keyOf = gate => `${gate.seq} ${gate.address}`;
    const shown = gates.filter((gate, i) => i < limit || cards.has(keyOf(gate)));
    for (const gate of shown) cards.get(keyOf(gate))?.update(gate);
    if (!newList([shown.map(keyOf), gates.length])) return;
    const keys = new Set(shown.map(keyOf));
    for (const [key, card] of cards) {
      if (keys.has(key)) continue;
      card.end();
      cards.delete(key);
    }
    let before = null;
    for (const gate of shown) {
      if (!cards.has(keyOf(gate))) {
        const card = gateCard(run, gate, !before);
        cards.set(keyOf(gate), card);
        before ? before.after(card.el) : list.prepend(card.el);
      }
      before = cards.get(keyOf(gate)).el;
    }
    const left = gates.length - shown.length;
    const showMore = () => {
      limit *= 4;
      draw();
    };
    fill(more, left > 0 && h('button.more', { onclick: showMore }, `Show more (${count(left)} left)`));
    // Another card may now lie where the pointer is.
    if (run.drawn) holdButtons(list);
  }
  return { el: h('div', list, more), draw };
}

function gateCard(run, gate, first) {
  const row = run.byAddress.get(gate.address);
  const editor = gate.edit ? artifactEditor(run, gate) : null;
  const form = steerable(run) ? gateForm(run, gate, row, editor) : null;
  const title = [rowLink(run, gate.address, gate.title || 'The run'), ' ', saysOf(gate)];
  const el = h(
    'div.notice.wait.gate',
    { tabindex: -1, 'data-gate': gate.address, oninput: () => form?.forgetError() },
    h(
      'div.why',
      h('h2', icon('wait'), h('span', title)),
      gate.markdown
        ? h('div.question', { tabindex: 0 }, markdown(gate.summary, gate.markdown))
        : causeOf(gate.summary, gate.faults),
    ),
    h('div.evidence', editor?.el, gateEvidence(run, gate, row, first)),
    form?.el,
  );
  return {
    el,
    update: now => form?.update(now),
    end: () => (editor?.isUnsaved() ? el.replaceWith(editor.leftOver()) : el.remove()),
  };
}

const saysOf = gate => (gate.cause ? (CAUSES[gate.cause] ?? gate.cause) : 'asks');

// gateEvidence shows what an answer is about: the artifacts, and the changes.
function gateEvidence(run, gate, row, open) {
  const artifacts = (run.view.artifacts ?? []).filter(
    a => a.name !== gate.edit && a.kind !== 'deleted' && (!gate.cause || gate.artifacts?.includes(a.name)),
  );
  const badgeOf = () => gate.cause && badge('out of scope', 'bad');
  const [about, title] = changesAt(run, gate, row);
  const diff = () => h('div.beside', { tabindex: 0 }, followedDiff(run, about.i, gate.paths, gate.diffOf));
  return [
    artifacts.length > 0 && artifactList(run, artifacts, badgeOf, open && !gate.edit && artifacts.length === 1),
    (gate.diffOf || hasDiff(run, about)) && disclosure(h('b', title), diff, open),
  ];
}

// changesAt returns the row whose changes a gate is about, and a title for them.
function changesAt(run, gate, row) {
  if (gate.paths?.length) return [row, `The diff, with ${plural(gate.paths.length, 'file')} out of scope`];
  if (gate.cause) return [row, `What ${row.name} has changed`];
  // A branch may have a tree of its own, whose changes the run does not have yet.
  let around = run.rows[row.parent];
  while (around.i && !(around.kind === 'branch' && around.wrote)) around = run.rows[around.parent];
  return [around, `What ${around.i ? around.name : 'the run'} has changed`];
}

// causeOf gives a summary and the failures behind it. A summary quotes the first line of those.
function causeOf(summary, faults) {
  const checks = faults?.checks ?? [];
  const details = checks.map(
    check => check.detail && [h('p.label', `Check failed: ${check.label}`), scrolling(code(uncoloured(check.detail)))],
  );
  const error = !checks.length && faults?.error && !summary.includes(faults.error) && uncoloured(faults.error);
  const lead = prose(uncoloured(summary));
  return [summary.length > 200 ? scrolling(lead) : lead, details, error && scrolling(code(error))];
}

// meaning says what each answer that the gate takes will do.
function meaning(run, gate) {
  if (!gate.cause) return 'Reject stops the run, unless the step may fail.';
  const approve =
    {
      scope: 'Approve accepts these changes.',
      conflict: 'Approve goes on without what did not merge.',
      secret: 'Approve goes on with the value that the variable has now.',
      commit: 'Approve commits without your hooks.',
      hooks: 'Approve commits, and lets the changed hooks run.',
    }[gate.cause] ?? 'Approve goes on as if it had passed.';
  const retry =
    {
      passes: 'Retry grants another pass, with your note.',
      stall: 'Retry goes on with the next pass, with your note.',
      own_budget: 'Retry grants that budget once more.',
      secret: 'Retry looks at the variables of vernier ui again.',
      commit: 'Retry commits again, once you have fixed the cause in the worktree.',
      hooks: 'Retry commits, once you have put the hooks back.',
    }[gate.cause] ?? 'Retry tries again, with your note as a hint.';
  const kept = run.view.branch ? 'is committed to its branch' : 'stays';
  const reject = `Reject stops the run for good${run.rows[0].wrote ? `, and what is not undone ${kept}` : ''}.`;
  const recheck = 'Check again runs only the checks, on the files as they are now.';
  return answersOf(gate)
    .map(verdict => ({ approve, retry, recheck, reject })[verdict])
    .join(' ');
}

// answersOf puts first the answer that is the safest way on. For an escalation that is never Approve.
function answersOf(gate) {
  const taken = [...gate.verdicts, gate.recheck && 'recheck'];
  return ['retry', 'recheck', 'approve', 'reject'].filter(verdict => taken.includes(verdict));
}

const ANSWERS = { retry: 'Retry', recheck: 'Check again', approve: 'Approve', reject: 'Reject' };

function gateForm(run, gate, row, editor) {
  const note = h('textarea', { rows: 1, name: 'note' });
  const input = gate.schema && schemaForm(gate.schema);
  const budget = gate.cause === 'budget' && budgetField(run, gate.budget);
  const undo = h('input', { type: 'checkbox', name: 'rollback', onchange: () => update(gate) });
  const undoLabel = h('span');
  const undoable = gate.cause === 'scope' || (gate.cause && row.kind === 'attempt' && row.wrote);
  const form = steeringForm(run);

  async function answer(verdict) {
    const json = verdict === 'approve' && input ? input.json() : '';
    await editor?.save();
    const { address, rev } = gate;
    await resume(run, { verdict, address, rev, note: note.value.trim(), input: json, rollback: undo.checked });
  }
  const raise = () => resume(run, { budget: budget.text(), note: note.value.trim() });
  const buttons = answersOf(gate).map(verdict =>
    form.button(verdict, ANSWERS[verdict], () => answer(verdict), {
      primary: verdict === (gate.cause ? 'retry' : 'approve'),
      validate: verdict === 'approve',
      confirm: verdict === 'reject' && 'Really reject?',
    }),
  );

  function update(now) {
    gate = now;
    // These two are about the very changes that would be undone.
    for (const button of buttons) button.disabled = undo.checked && ['approve', 'recheck'].includes(button.name);
    // A run with no driver undoes them all, as `vernier resume --rollback` does.
    const all = run.view.status !== 'running' && run.view.gates.filter(g => g.cause).length > 1;
    const text = `Undo the changes of ${all ? 'every escalated attempt' : 'the attempt'} first, and save them`;
    if (undoLabel.textContent !== text) undoLabel.textContent = text;
  }
  update(gate);
  form.show(
    input?.el,
    budget?.el,
    field('Note', note, budget ? 'for the next agent, or why you reject · optional' : 'optional'),
    undoable && h('label', undo, undoLabel),
    h(
      'div.actions',
      budget && form.button('raise', 'Raise and resume', raise, { primary: true, validate: true }),
      buttons,
    ),
    quiet(meaning(run, gate)),
  );
  return { ...form, update };
}

// budgetField asks for the limit that is spent, and suggests twice that limit or twice what is spent.
function budgetField(run, key) {
  const { budget, clock } = run.view;
  key ||= budget.usd ? 'usd' : budget.tokens ? 'tokens' : 'time';
  const doubled = Math.max(budget[key], run.rows[0][key] ?? 0) * 2;
  const value = key === 'time' ? `${Math.ceil(Math.max(budget.timeMs, clock) / 30000)}m` : +doubled.toPrecision(6);
  const input = h('input', { name: 'budget', required: true, value });
  return {
    el: field(`New budget in ${key === 'usd' ? 'USD' : key}`, input, '0 lifts it'),
    text: () => `${key}=${input.value.trim()}`,
  };
}
