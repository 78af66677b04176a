// The form that starts one of the project's loops.

function startPage(params) {
  const choice = h('select', { name: 'loop', onchange: () => go({ loop: choice.value }) }),
    place = h('div');
  // Each loop keeps its form, and what was typed there.
  const forms = new Map();
  let loops;

  function draw() {
    const loop = loops.find(l => l.id === params.loop) ?? loops.find(l => l.ok) ?? loops[0];
    if (!forms.has(loop)) forms.set(loop, startForm(loop));
    choice.value = loop.id;
    fill(place, forms.get(loop));
  }
  function loaded(found) {
    if (!found.length) return blank('The project has no loops yet', h('code', 'vernier init'), ' adds one.');
    loops = found;
    fill(
      choice,
      loops.map(l =>
        h('option', { value: l.id }, l.id, l.trust === 'draft' && ' (draft)', !l.ok && ' (does not load)'),
      ),
    );
    draw();
    return [field('Loop', choice), place];
  }
  return {
    el: h('div.page.start', h('h1', 'Start a run'), later(request('loops').then(loaded))),
    update(next) {
      params = next;
      if (loops) draw();
    },
  };
}

function startForm(loop) {
  if (!loop.ok) return notice('bad', 'This loop does not load', scrolling(code(loop.error)));
  const form = steeringForm(),
    input = loop.input && schemaForm(loop.input, false),
    worktree = h('input', { type: 'checkbox', name: 'worktree', checked: loop.worktree, disabled: loop.worktree });
  // The input is put in as it was spelt, so that no number is rounded.
  const body = () =>
    `{"loop":${JSON.stringify(loop.id)},"worktree":${worktree.checked},"input":${input?.json() || null}}`;
  const start = async () => openRun(await request('runs', {}, body()));
  return form.show(
    loop.summary && prose(loop.summary),
    input?.el,
    h('label', worktree, `Work in a git worktree on a new branch${loop.worktree ? ', as this loop always does' : ''}`),
    h('div.actions', form.button('start', 'Start', start, { primary: true, validate: true })),
    quiet('The run has a process of its own, and goes on when vernier ui has ended.'),
  );
}
