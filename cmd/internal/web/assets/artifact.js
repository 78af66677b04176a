// A run's artifacts, as they are now, and the editor for the one that a question offers.

// artifactList shows artifacts by name, each with what describe says of it. One opens to show its text.
function artifactList(run, artifacts, describe, open = false) {
  const body = ({ name }) =>
    h('div.beside', { tabindex: 0 }, later(request(`${run.path}/artifact`, { name }).then(artifactText)));
  const entry = a => disclosure([h('span.mono.grow', { title: a.path }, a.name), describe(a)], () => body(a), open);
  return h(
    'div.artifacts',
    some(artifacts, 20, list => list.map(entry)),
  );
}

function artifactText({ text, markdown: tree, absent, inexact }) {
  if (absent) return quiet('It does not exist.');
  return [
    inexact && quiet(`${sentence(inexact)}.`),
    text ? (tree ? markdown(text, tree) : code(text)) : !inexact && quiet('It is empty.'),
  ];
}

// unsavedEdits outlive their page, so that a look at another one loses nothing. They are by run and gate.
const unsavedEdits = new Map();
addEventListener('beforeunload', event => unsavedEdits.size > 0 && event.preventDefault());

function artifactEditor(run, gate) {
  const key = `${run.path} ${gate.seq}`,
    name = gate.edit;
  const area = h('textarea.mono.editor', { name: 'artifact', 'aria-label': `Text of ${name}`, oninput: typed });
  const state = h('span.dim', { role: 'status' }),
    actions = h('span.actions'),
    body = h('div'),
    alert = h('div'),
    refused = h('div');
  const el = h('div.editable', h('div.caption', h('b.mono.grow', name), state, actions), alert, refused, body);
  // file is the version that is shown, or that the edit began with.
  let file,
    editing = false;

  // A text area turns every line end into LF.
  const asInArea = text => text.replace(/\r\n?/g, '\n');
  const isUnsaved = () => unsavedEdits.has(key);
  function typed() {
    if (area.value === asInArea(file.text)) unsavedEdits.delete(key);
    else unsavedEdits.set(key, { file, text: area.value });
    state.textContent = isUnsaved() ? 'not saved yet; an answer saves it' : '';
  }

  function edit(text) {
    editing = true;
    area.value = text;
    typed();
    const saved = () => save().catch(error => fill(refused, failure(error)));
    const discard = decisiveButton('discard', 'Discard', () => show(file) && refresh(), { confirm: 'Really discard?' });
    fill(actions, h('button', { name: 'save', onclick: saved }, 'Save'), discard);
    fill(body, area);
  }

  function show(next) {
    const focused = el.contains(document.activeElement);
    [file, editing] = [next, false];
    unsavedEdits.delete(key);
    const begin = () => {
      edit(asInArea(file.text));
      area.focus();
    };
    const editable = steerable(run) && !file.inexact;
    fill(state, steerable(run) && !editable && '`vernier approve --edit` opens it');
    fill(actions, editable && h('button', { name: 'edit', onclick: begin }, 'Edit'));
    fill(refused);
    fill(body, h('div.beside', { tabindex: 0 }, artifactText(file)));
    if (focused) actions.firstChild?.focus();
    return el;
  }

  async function save() {
    if (!isUnsaved()) return editing && show(file);
    const text = file.text.includes('\r\n') ? area.value.replaceAll('\n', '\r\n') : area.value;
    area.readOnly = true;
    try {
      show(await request(`${run.path}/artifact`, {}, { gate: gate.seq, was: file.sum, text }));
    } finally {
      area.readOnly = false;
    }
  }

  // leftOver stands in for the question's card, if that was answered elsewhere before the edit was saved.
  function leftOver() {
    unsavedEdits.delete(key);
    const why = `${gate.address} no longer waits. This is the text that you had typed.`;
    return notice('wait', `Your edit of ${name} was not saved`, quiet(why), area);
  }

  if (isUnsaved()) {
    file = unsavedEdits.get(key).file;
    edit(unsavedEdits.get(key).text);
  }
  // The file may also be changed with another program.
  const refresh = poll(el, alert, async current => {
    const before = file,
      now = await request(`${run.path}/artifact`, { name });
    if (current() && !editing && file === before && now.sum !== file?.sum) show(now);
    return 1500;
  });
  return { el, save, isUnsaved, leftOver };
}
