// What an agent said and did, a page at a time. While it runs, the end is followed.

// A followed transcript keeps this many entries in the document.
const ENTRIES_KEPT = 3000;
// One that is further than this many bytes behind its end skips there.
const FAR_BEHIND = 4 << 20;

function transcriptView(run, index, file) {
  if (file.problem) return quiet(sentence(file.problem));
  const list = h('ol.transcript'),
    foot = h('div.actions'),
    alert = h('div'),
    size = h('span');
  const el = h(
    'div',
    h('div.caption', h('span.mono.grow', file.name), size, downloadLink(run, file.name)),
    list,
    alert,
    foot,
  );
  const calls = new Map(),
    newFoot = changed();
  let from = 0,
    next = 0,
    open,
    // followed stays set once the attempt has ended, so that its last events are read too.
    followed = false,
    refresh;

  function add(entry, tree) {
    let call = entry.id && calls.get(entry.id);
    if (entry.part && open?.kind === entry.kind) {
      // The Markdown was that of the first piece alone.
      open.rendered?.replaceWith(open.text);
      open.rendered = null;
      return open.text.append(harmless(entry.text));
    }
    open = null;
    if (entry.kind === 'call' && call && !call.result) return;
    if (entry.kind === 'call' || (entry.kind === 'result' && !call)) {
      call = toolCall(entry.kind === 'call' ? entry : { tool: 'Result' });
      calls.set(entry.id, call);
      list.append(call.el);
    }
    if (entry.kind === 'result') call.finish(entry);
    if (entry.kind === 'call' || entry.kind === 'result') return;
    const text = prose(entry.text),
      rendered = tree && markdown(entry.text, tree);
    list.append(
      h(`li.${entry.kind}`, entry.kind === 'thinking' ? disclosure('Thinking', () => text) : rendered || text),
    );
    if (entry.part) open = { kind: entry.kind, text, rendered };
  }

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
    if (page.from > next) {
      open = null;
      list.append(h('li.gap', `${bytes(page.from - next)} of events left out`));
    }
    for (const [i, entry] of page.entries.entries()) add(entry, page.markdown?.[i]);
    while (list.children.length > ENTRIES_KEPT) {
      list.children[1].remove();
      list.firstChild.replaceWith(h('li.gap', 'Earlier entries are no longer shown'));
    }
    const jumped = from === 'end';
    from = next = page.next;
    size.textContent = bytes(page.size);
    if (newFoot([page.more && next, live, list.children.length > 0])) {
      fill(
        foot,
        page.more && !followed
          ? [
              !boot.stored && h('button', { onclick: turnTo(next) }, `Show more (${bytes(page.size - next)} left)`),
              h('button', { onclick: turnTo('end') }, 'Skip to the end'),
            ]
          : live
            ? stateLabel('running')
            : !list.children.length && quiet('The file has no events of a kind that this page can read.'),
      );
    }
    if (port && (jumped || (followed && following && page.entries.length))) port.scrollTop = port.scrollHeight;
    if (!followed || !page.more) return live ? 600 : 0;
    if (page.size - next > FAR_BEHIND) from = 'end';
    return 1;
  });
  return el;
}

function toolCall(entry) {
  const mark = h('span.state.none', icon('none')),
    output = h('div');
  const call = {
    el: h(
      'li.call',
      disclosure([h('b', entry.tool), h('span.mono.grow.subject', entry.subject), mark], () => [
        entry.text && code(entry.text),
        output,
      ]),
    ),
    finish(result) {
      const tone = result.failed ? 'bad' : 'good';
      call.result = result;
      mark.replaceWith(h(`span.state.${tone}`, result.failed && 'failed', icon(tone)));
      fill(output, result.text && [h('p.label', 'Result'), code(uncoloured(result.text))]);
    },
  };
  return call;
}
