// What an attempt prints. While it runs, each stream grows in place, and its end is followed.

// A followed stream keeps this many characters in the document.
const OUTPUT_KEPT = 1 << 20;

// printedFiles are the streams of an attempt. The answer of an agent that has no events is all that it printed.
function printedFiles({ files }) {
  const plain = !files.some(f => f.role === 'events');
  return files.filter(f => f.role === 'stdout' || f.role === 'stderr' || (f.role === 'final' && plain));
}

const streamName = file => (file.role === 'final' ? 'stdout' : file.role);
const isAtEnd = el => el.scrollTop + el.clientHeight >= el.scrollHeight - 40;

// outputView asks detail for the attempt's files each time, as a stream has none until it prints.
function outputView(run, index, detail) {
  const isLive = () => stateOf(run, run.rows[index]) === 'running';
  if (boot.stored || !isLive()) return printedFiles(detail()).map(f => section(streamName(f), fileView(run, f)));
  const streams = new Map(),
    list = h('div.streams'),
    alert = h('div'),
    foot = h('div'),
    newFoot = changed();
  const el = h('div', list, alert, foot);
  poll(el, alert, async () => {
    // The last reading comes after the one that lists the result, and with it every file.
    const ended = run.view.status !== 'running' || detail().records.some(record => record.type === 'step_result');
    for (const file of printedFiles(detail())) {
      if (!streams.has(file.name)) {
        streams.set(file.name, followedStream(run, file));
        list.append(streams.get(file.name).el);
      }
      await streams.get(file.name).readOn();
    }
    if (newFoot([isLive(), streams.size]))
      fill(foot, !streams.size && quiet('It has printed nothing so far.'), isLive() && stateLabel('running'));
    return ended ? 0 : 400;
  });
  return el;
}

function followedStream(run, file) {
  const text = h('pre.code.stream', { tabindex: 0 }),
    size = h('span');
  const caption = h('div.caption', h('span.mono.grow', file.name), size, downloadLink(run, file.name));
  let next = 0,
    kept = 0,
    unfinished = '';

  function append(more) {
    text.append(more);
    kept += more.length;
  }
  async function readOn() {
    const piece = await request(`${run.path}/output`, { name: file.name, from: next });
    if (piece.next === next) return;
    const following = isAtEnd(text);
    if (piece.from > next) append(`\n[… ${bytes(piece.from - next)} left out …]\n`);
    // The rest of a colour code may be on its way.
    const raw = unfinished + piece.text;
    unfinished = /\x1b(\[[0-9;]*)?$/.exec(raw)?.[0] ?? '';
    append(harmless(uncoloured(raw.slice(0, raw.length - unfinished.length))));
    // Cutting the start would move the text under a reader who has scrolled up.
    while (kept > OUTPUT_KEPT * (following ? 1 : 4)) {
      kept -= text.firstChild.length;
      text.firstChild.remove();
      text.classList.add('shortened');
    }
    next = piece.next;
    size.textContent = bytes(next);
    if (following) text.scrollTop = text.scrollHeight;
  }
  return { el: section(streamName(file), caption, text), readOn };
}
