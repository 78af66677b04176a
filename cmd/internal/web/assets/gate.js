// What a run's page says first: what went wrong, and what a person can do about it.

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
};

const GATES_SHOWN = 3;

function runNotices(run) {
  const problems = h('div.notices'),
    waiting = h('div.notices'),
    refused = h('div');
  const newProblems = changed(),
    newWaiting = changed();

  async function send(form, body) {
    form.disabled = true;
    fill(refused);
    await request(`${run.path}/resume`, {}, body).catch(error => fill(refused, failure(error)));
    await run.refresh();
    form.disabled = false;
  }

  function draw() {
    const { status, summary, problem, cause, gates, drive, legacy, trial } = run.view;
    const answerable = !boot.stored && !legacy && !trial && !problem;
    if (newProblems([status, problem, cause, drive])) {
      fill(
        problems,
        problem &&
          notice('bad', 'This run cannot be read in full', prose(problem), quiet('What could be read is shown below.')),
        drive?.error && notice('bad', 'vernier could not go on', prose(drive.error)),
        drive?.warnings?.map(warning => notice('wait', 'Warning', prose(warning))),
        (status === 'stopped' || (status === 'needs_human' && legacy)) &&
          notice('bad', sentence(wordOf(status)), causeOf(summary, cause)),
      );
    }
    if (newWaiting([status === 'interrupted', gates, answerable])) {
      fill(
        waiting,
        gates.length > 0 && some(gates, GATES_SHOWN, list => list.map(gate => gateCard(run, gate, answerable && send))),
        status === 'interrupted' &&
          notice('cut', 'Interrupted', summary && prose(sentence(summary)), answerable && resumeForm(send)),
      );
    }
  }
  return { el: h('div.notices', problems, waiting, refused), draw };
}

// causeOf gives a summary and the failures behind it. A summary quotes the first line of those.
function causeOf(summary, faults) {
  const checks = faults?.checks ?? [];
  const details = checks.map(
    check => check.detail && [h('p.label', `Check failed: ${check.label}`), code(uncoloured(check.detail))],
  );
  const error = !checks.length && faults?.error && !summary.includes(faults.error) && code(uncoloured(faults.error));
  return [prose(uncoloured(summary)), details, error];
}

function gateCard(run, gate, send) {
  const at = h('a.mono', { href: link(run.path, { at: gate.address }) }, gate.address);
  const outOfScope =
    gate.paths?.length > 0 &&
    h(
      'p',
      h(
        'a',
        { href: link(run.path, { at: gate.address, tab: 'diff' }) },
        `See the diff of ${plural(gate.paths.length, 'file')} out of scope`,
      ),
    );
  return h(
    'div.notice.wait.gate',
    h(
      'div.why',
      h('h2', icon('wait'), h('span', at, ' ', gate.cause ? (CAUSES[gate.cause] ?? gate.cause) : 'asks')),
      causeOf(gate.summary, gate.faults),
      outOfScope,
    ),
    send && gateForm(run, gate, send),
  );
}

// meaning says what each answer that the gate takes will do.
function meaning(gate) {
  const approve =
    {
      scope: 'Approve accepts these changes.',
      conflict: 'Approve goes on without what did not merge.',
      secret: 'Approve goes on with the value that the variable has now.',
    }[gate.cause] ?? 'Approve goes on as if it had passed.';
  const retry =
    {
      passes: 'Retry grants another pass, with your note.',
      stall: 'Retry goes on with the next pass, with your note.',
      own_budget: 'Retry grants that budget once more.',
      secret: 'Retry looks at the variables of vernier ui again.',
    }[gate.cause] ?? 'Retry tries again, with your note as a hint.';
  if (!gate.cause) return 'Reject stops the run, unless the step may fail.';
  return gate.verdicts
    .map(verdict => ({ approve, retry, reject: 'Reject stops the run for good.' })[verdict])
    .join(' ');
}

const field = (name, input, hint) =>
  h('label.field', h('span.label', name, hint && h('span.dim', ` · ${hint}`)), input);

function gateForm(run, gate, send) {
  const note = h('textarea', { rows: 1, name: 'note' });
  const input = gate.schema && schemaForm(gate.schema);
  const budget = gate.cause === 'budget' ? budgetField(run.view.budget, gate.budget) : null;
  const undo = gate.cause === 'scope' && h('input', { type: 'checkbox', name: 'rollback' });
  const invalid = h('div');
  const answer = verdict =>
    send(fields, {
      verdict,
      address: gate.address,
      rev: gate.rev,
      note: note.value.trim(),
      input: verdict === 'approve' && input ? input.json() : '',
      rollback: verdict === 'retry' && !!undo && undo.checked,
    });
  const checked = action => () => {
    fill(invalid);
    try {
      if (form.reportValidity()) action();
    } catch (error) {
      fill(invalid, failure(error));
    }
  };
  const takes = verdict => gate.verdicts.includes(verdict);
  // A rejection cannot be taken back, so it takes two presses.
  const reject = h(
    'button.danger',
    {
      type: 'button',
      name: 'reject',
      onblur: () => {
        reject.textContent = 'Reject';
      },
      onclick: () => {
        if (reject.textContent === 'Reject') reject.textContent = 'Really reject?';
        else answer('reject');
      },
    },
    'Reject',
  );
  const retryFirst = takes('retry') && gate.cause !== 'scope';
  const buttons = [
    takes('approve') &&
      h(
        `button.${retryFirst ? '' : 'primary'}`,
        { type: 'button', name: 'approve', onclick: checked(() => answer('approve')) },
        'Approve',
      ),
    takes('retry') &&
      h(
        `button.${retryFirst ? 'primary' : ''}`,
        { type: 'button', name: 'retry', onclick: () => answer('retry') },
        'Retry',
      ),
  ];
  const fields = h(
    'fieldset',
    input?.el,
    budget?.el,
    field('Note', note, 'optional'),
    undo && h('label', undo, 'Undo the attempt’s changes before a retry'),
    invalid,
    h(
      'div.actions',
      budget &&
        h(
          'button.primary',
          { type: 'button', name: 'raise', onclick: checked(() => send(fields, { budget: budget.text() })) },
          'Raise and resume',
        ),
      retryFirst ? buttons.reverse() : buttons,
      takes('reject') && reject,
    ),
    quiet(meaning(gate)),
  );
  const form = h('form', { onsubmit: event => event.preventDefault() }, fields);
  return form;
}

// budgetField asks for the limit that is spent, and suggests twice as much.
function budgetField(budget, key) {
  key ||= budget.usd ? 'usd' : budget.tokens ? 'tokens' : 'time';
  const doubled = key === 'time' ? `${Math.ceil(budget.timeMs / 30000)}m` : budget[key] * 2;
  const input = h('input', { name: 'budget', required: true, value: doubled });
  return {
    el: field(`New budget in ${key === 'usd' ? 'USD' : key}`, input, '0 lifts it'),
    text: () => `${key}=${input.value.trim()}`,
  };
}

function resumeForm(send) {
  const undo = h('input', { type: 'checkbox', name: 'rollback' });
  const fields = h(
    'fieldset.actions',
    h('button.primary', { name: 'resume', onclick: () => send(fields, { rollback: undo.checked }) }, 'Resume'),
    h('label', undo, 'Undo the changes of unfinished attempts first'),
  );
  return fields;
}

// schemaForm asks for a value of a JSON Schema. The server validates it; json() only has to spell it.
function schemaForm(schema) {
  if (!schema.properties) {
    const whole = schemaInput('input', {}, true);
    return { el: field('Input', whole.el, 'JSON'), json: whole.json };
  }
  const inputs = Object.entries(schema.properties).map(([name, property]) => {
    const required = !!schema.required?.includes(name) && property.default === undefined;
    const input = schemaInput(name, property, required);
    return {
      name,
      ...input,
      el: field(
        name,
        input.el,
        [property.description, input.hint, !required && 'optional'].filter(Boolean).join(' · '),
      ),
    };
  });
  return {
    el: inputs.map(input => input.el),
    json: () =>
      `{${inputs.filter(input => input.json() !== '').map(input => `${JSON.stringify(input.name)}:${input.json()}`)}}`,
  };
}

// schemaInput gives a control, and its value as JSON or '' for none.
function schemaInput(name, schema, required) {
  const given = schema.default,
    choices = schema.enum ?? (schema.type === 'boolean' && [true, false]);
  if (choices) {
    const el = h(
      'select',
      { name, required },
      h('option', { value: '' }, 'Choose…'),
      choices.map(choice =>
        h(
          'option',
          { value: JSON.stringify(choice), selected: choice === given },
          typeof choice === 'string' ? choice : JSON.stringify(choice),
        ),
      ),
    );
    return { el, json: () => el.value };
  }
  if (schema.type === 'string') {
    const el = h('textarea', { name, rows: 1 }, given);
    return { el, json: () => (el.value || required || given ? JSON.stringify(el.value) : '') };
  }
  if (schema.type === 'array' && schema.items?.type === 'string') {
    const el = h('textarea', { name, rows: 2 }, given?.join('\n'));
    return {
      el,
      hint: 'one on each line',
      json: () => (el.value || required || given ? JSON.stringify(el.value.split('\n').filter(Boolean)) : ''),
    };
  }
  const numeric = schema.type === 'integer' || schema.type === 'number';
  const el = h('textarea.mono', { name, required, rows: numeric ? 1 : 3 }, JSON.stringify(given));
  const json = () => {
    const text = el.value.trim();
    try {
      if (text) JSON.parse(text);
    } catch {
      throw new Error(`${name} is not ${numeric ? 'a number' : 'JSON'}: ${text}`);
    }
    return text;
  };
  return { el, hint: numeric ? schema.type : 'JSON', json };
}
