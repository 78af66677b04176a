// What an agent said and did, a page at a time. While it runs, the end is followed.

// A followed transcript keeps this many entries in the document.
const ENTRIES_KEPT = 3000;
// One that is further than this many bytes behind its end skips there.
const FAR_BEHIND = 4 << 20;

function transcriptView(run, index, file) {
  if (file.problem) return quiet(sentence(file.problem));
  const entries = entryList(),
    foot = h('div.actions'),
    alert = h('div'),
    size = h('span');
  const el = h(
    'div',
    h('div.caption', h('span.mono.grow', file.name), size, downloadLink(run, file.name)),
    entries.el,
    alert,
    foot,
  );
  const newFoot = changed();
  let from = 0,
    next = 0,
    // followed stays set once the attempt has ended, so that its last events are read too.
    followed = false,
    refresh;

  const turnTo = place => () => {
    from = place;
    refresh();
  };
  refresh = poll(el, alert, async current => {
    const live = stateOf(run, run.rows[index]) === 'running';
    followed ||= live && !boot.stored;
    const page = await request(`${run.path}/transcript`, { name: file.name, from });
    if (!current()) return 0;
    if (from === 'end' && page.from < next) {
      from = next;
      return 1;
    }
    const port = el.closest('.panel'),
      following = port && isAtEnd(port);
    if (page.from > next) entries.skip(page.from - next);
    for (const [i, entry] of page.entries.entries()) entries.add(entry, page.markdown?.[i]);
    if (!live && !page.more) entries.endText();
    const jumped = from === 'end';
    from = next = page.next;
    size.textContent = bytes(page.size);
    if (newFoot([page.more && next, live, entries.el.children.length > 0])) {
      fill(
        foot,
        page.more && !followed
          ? [
              !boot.stored && h('button', { onclick: turnTo(next) }, `Show more (${bytes(page.size - next)} left)`),
              h('button', { onclick: turnTo('end') }, 'Skip to the end'),
            ]
          : live
            ? stateLabel('running')
            : !entries.el.children.length && quiet('The file has no events of a kind that this page can read.'),
      );
    }
    if (port && (jumped || (followed && following && page.entries.length))) port.scrollTop = port.scrollHeight;
    if (!followed || !page.more) return live ? 600 : 0;
    if (page.size - next > FAR_BEHIND) from = 'end';
    return 1;
  });
  return el;
}

// entryList joins each result to its call, and the pieces of a streamed text to each other.
function entryList() {
  const el = h('ol.transcript'),
    calls = new Map();
  // open is the streamed text that may still go on.
  let open;

  function append(item) {
    el.append(item);
    if (el.children.length <= ENTRIES_KEPT) return;
    el.children[1].remove();
    el.firstChild.replaceWith(h('li.gap', 'Earlier entries are no longer shown'));
  }

  // Only a whole text can be read as Markdown, so one that came in pieces is plain until it ends.
  function endText() {
    const ended = open;
    open = null;
    if (!ended?.joined || ended.kind !== 'text' || boot.stored) return;
    request('markdown', {}, { text: ended.text }).then(
      ({ tree }) => fill(ended.item, markdown(ended.text, tree)),
      () => 'It stays plain.',
    );
  }

  function addText({ kind, text, part }, tree) {
    const plain = prose(text);
    const item = h(`li.${kind}`, kind === 'thinking' ? disclosure('Thinking', () => plain) : markdown(text, tree));
    append(item);
    if (part) open = { kind, text, plain, item };
  }

  function addPiece({ text }) {
    if (!open.joined && open.kind !== 'thinking') fill(open.item, open.plain);
    open.joined = true;
    open.text += text;
    open.plain.append(harmless(text));
  }

  function addTool(entry) {
    let call = entry.id && calls.get(entry.id);
    if (entry.kind === 'call' && call && !call.result) return call.update(entry);
    if (entry.kind === 'call' || !call) {
      call = toolCall(entry.kind === 'call' ? entry : { tool: 'Result' });
      calls.set(entry.id, call);
      append(call.el);
    }
    if (entry.kind === 'result') call.finish(entry);
  }
  return {
    el,
    endText,
    add(entry, tree) {
      if (entry.part && open?.kind === entry.kind) return addPiece(entry);
      endText();
      entry.kind === 'call' || entry.kind === 'result' ? addTool(entry) : addText(entry, tree);
    },
    skip(size) {
      endText();
      append(h('li.gap', `${bytes(size)} of events left out`));
    },
  };
}

function toolCall(entry) {
  const mark = h('span.state.none', icon('none')),
    subject = h('span.mono.grow.subject'),
    input = h('div'),
    output = h('div');
  const call = {
    el: h(
      'li.call',
      disclosure([h('b', entry.tool), subject, mark], () => [input, output]),
    ),
    // A call may come again under one id, and may then say more.
    update(again) {
      if (again.subject) fill(subject, again.subject);
      if (again.text) fill(input, scrolling(code(again.text)));
    },
    finish(result) {
      const tone = result.failed ? 'bad' : 'good';
      call.result = result;
      mark.replaceWith(h(`span.state.${tone}`, result.failed && 'failed', icon(tone)));
      fill(output, result.text && [h('p.label', 'Result'), scrolling(code(uncoloured(result.text)))]);
    },
  };
  call.update(entry);
  return call;
}
