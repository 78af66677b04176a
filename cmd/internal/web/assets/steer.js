// What a person can do to a run besides answering it, and the forms and buttons for all that changes a run.

// A button that has just appeared or changed its meaning takes no press for this long.
const HOLD_MS = 700;

function holdButtons(within) {
  for (const button of within.querySelectorAll('button.decisive')) hold(button);
}

function hold(button) {
  button.ariaDisabled = 'true';
  clearTimeout(button.holdTimer);
  button.holdTimer = setTimeout(() => button.removeAttribute('aria-disabled'), HOLD_MS);
}

// decisiveButton acts only on a press that was meant for it: not on the second click of a double click, which may
// have begun on what lay there before, nor on a key that is held down. With confirm, it takes two such presses.
function decisiveButton(name, label, action, { primary, confirm }) {
  const press = event => {
    if (event.detail > 1 || button.ariaDisabled) return;
    const asks = confirm && button.textContent === label;
    button.textContent = asks ? confirm : label;
    asks ? hold(button) : action();
  };
  const button = h(
    `button.decisive.${primary ? 'primary' : confirm ? 'danger' : ''}`,
    {
      type: 'button',
      name,
      onclick: press,
      onkeydown: event => event.repeat && event.key === 'Enter' && event.preventDefault(),
      onblur: () => button.replaceChildren(label),
    },
    label,
  );
  return button;
}

// steeringForm is disabled while one of its buttons acts, and says why that failed. Run is absent before a start.
function steeringForm(run) {
  const fields = h('fieldset'),
    alert = h('div');
  const el = h('form', { onsubmit: event => event.preventDefault() }, fields, alert);

  async function act(button, action) {
    fields.disabled = true;
    fill(alert);
    if (run) fill(run.refused);
    const error = await action().then(
      () => null,
      error => error,
    );
    await run?.refresh();
    fields.disabled = false;
    if (error) fill(el.isConnected || !run ? alert : run.refused, failure(error));
    if (document.activeElement === document.body) button.focus({ preventScroll: true });
  }
  function button(name, label, action, options = {}) {
    const pressed = () => (!options.validate || el.reportValidity()) && act(made, async () => action());
    const made = decisiveButton(name, label, pressed, options);
    return made;
  }
  return {
    el,
    button,
    forgetError: () => fill(alert),
    show(...content) {
      fill(fields, content);
      return el;
    },
  };
}

const steerable = ({ view }) => !boot.stored && !view.legacy && !view.trial && !view.pool && !view.problem;
const resume = (run, body) => request(`${run.path}/resume`, {}, body);

// runControls are for a run that has not ended: a note, a reload, and cancelling it.
function runControls(run) {
  const form = steeringForm(run),
    notes = noteForm(run);
  const toggle = h(
    'button',
    { type: 'button', name: 'note', 'aria-expanded': 'false', onclick: toggled },
    'Send a note',
  );
  const reload = form.button('reload', 'Reload the loop', () => resume(run, { reload: true }));
  const cancel = form.button('cancel', 'Cancel the run', () => request(`${run.path}/cancel`, {}, {}), {
    confirm: 'Really cancel?',
  });
  reload.title = 'Take today’s loop, prompts and skills for the work still to come';
  const el = h('div.controls', form.show(h('div.actions', toggle, reload, cancel)), notes.el);
  notes.el.hidden = true;

  function toggled() {
    notes.el.hidden = !notes.el.hidden;
    toggle.ariaExpanded = String(!notes.el.hidden);
    notes.el.querySelector('textarea').focus();
  }
  function draw() {
    const { status, agents } = run.view,
      over = !steerable(run) || FINISHED.has(status);
    form.el.hidden = over;
    // A note that the end of the run has overtaken stays, to be copied.
    el.hidden = over && !notes.isTyped();
    toggle.hidden = !agents;
    reload.disabled = status !== 'needs_human';
    notes.draw();
  }
  return { el, draw };
}

function noteForm(run) {
  const form = steeringForm(run),
    text = h('textarea', { name: 'text', rows: 2, required: true }),
    step = h('select', { name: 'step' }),
    sent = h('p.quiet', { role: 'status' }),
    newSteps = changed();
  async function send() {
    const { note, turns } = await request(`${run.path}/tell`, {}, { text: text.value, step: step.value });
    text.value = '';
    fill(
      sent,
      `Note ${note} ${turns ? `goes into the running turn of ${turns.join(', ')}` : 'waits for the next agent attempt'}.`,
    );
  }
  const button = form.button('tell', 'Send', send, { primary: true, validate: true });
  form.show(
    field('Note', text, 'plain text; it answers no question'),
    h('div.actions', field('For', step), button),
    sent,
  );
  form.el.classList.add('tell');
  return {
    el: form.el,
    isTyped: () => text.value !== '',
    draw() {
      const steps = run.view.agents ?? [];
      if (!newSteps(steps)) return;
      fill(
        step,
        h('option', { value: '' }, 'Any agent'),
        steps.map(id => h('option', { value: id }, id)),
      );
    },
  };
}

function resumeForm(run) {
  const form = steeringForm(run),
    undo = h('input', { type: 'checkbox', name: 'rollback' }),
    reload = h('input', { type: 'checkbox', name: 'reload' });
  const go = () => resume(run, { rollback: undo.checked, reload: reload.checked });
  return form.show(
    h(
      'div.actions',
      form.button('resume', 'Resume', go, { primary: true }),
      h('label', undo, 'Undo the changes of unfinished attempts first'),
      h('label', reload, 'Take today’s loop, prompts and skills'),
    ),
  );
}

function endWaitForm(run) {
  const form = steeringForm(run);
  const button = form.button('now', 'Go on now', () => resume(run, { now: true }));
  return form.show(h('div.actions', button));
}

// redoForm first says what a new run would do again, as that is what it will cost.
function redoForm(run) {
  const form = steeringForm(run);
  const start = async () => openRun(await request(`${run.path}/redo`, {}, {}));
  async function plan() {
    const { lines } = await request(`${run.path}/redo`);
    const button = form.button('redo', 'Start that run', start, { primary: true });
    form.show(prose(`A new run ${lines.join(';\n')}.`), h('div.actions', button));
    hold(button);
    // The form is enabled again only after this.
    setTimeout(() => button.focus(), HOLD_MS);
  }
  return form.show(h('div.actions', form.button('plan-redo', 'Run again what failed…', plan)));
}

function openRun({ runId }) {
  location.hash = link(`runs/${runId}`);
}
