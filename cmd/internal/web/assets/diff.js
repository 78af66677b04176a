// A patch in git's form, coloured, with line numbers.

// Files are open from the start until this many lines are shown.
const OPEN_LINES = 1500;

// gitPath reads a name that git may have quoted.
function gitPath(name) {
  if (!name.startsWith('"')) return name;
  const escapes = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };
  const raw = [...name.slice(1, -1).matchAll(/\\([0-7]{3})|\\(.)|(.)/gsu)].flatMap(([, octal, escaped, plain]) =>
    octal
      ? parseInt(octal, 8)
      : escaped
        ? (escapes[escaped] ?? escaped.charCodeAt(0))
        : [...new TextEncoder().encode(plain)],
  );
  return new TextDecoder().decode(new Uint8Array(raw));
}

function parsePatch(text) {
  const files = [];
  let file, before, after;
  for (const line of text.split('\n')) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (line.startsWith('diff --git ')) {
      // vernier's patches have no renames, so both names have one length.
      const names = line.slice('diff --git '.length);
      const path = gitPath(names.slice(0, (names.length - 1) / 2)).slice(2);
      file = { path, first: line, marks: [], lines: [], added: 0, removed: 0 };
      files.push(file);
      continue;
    }
    if (!file || file.binary || !line) continue;
    if (hunk) {
      [before, after] = [+hunk[1], +hunk[2]];
      file.lines.push(['hunk', '', '', line]);
    } else if (!file.lines.length) {
      file.binary = /^(GIT binary patch|Binary files)/.test(line);
      const mark = file.binary
        ? 'binary'
        : line.startsWith('new file')
          ? 'new'
          : line.startsWith('deleted file')
            ? 'deleted'
            : line.startsWith('new mode') && `mode ${line.slice(-3)}`;
      if (mark) file.marks.push(mark);
    } else if (line[0] === '+') {
      file.added++;
      file.lines.push(['add', '', after++, line]);
    } else if (line[0] === '-') {
      file.removed++;
      file.lines.push(['del', before++, '', line]);
    } else {
      file.lines.push(line[0] === '\\' ? ['hunk', '', '', line] : ['same', before++, after++, line]);
    }
  }
  return files;
}

const lineCounts = ({ added, removed }) =>
  h('span.counts', h('span.good', `+${count(added)}`), h('span.bad', `−${count(removed)}`));

function diffLines(file) {
  const line = ([kind, before, after, text]) =>
    h(`div.${kind}`, h('span.no', before), h('span.no', after), h('span.src', text));
  return some(file.lines, 500, list => h('div.hunks', list.map(line)));
}

// filesOf reads a patch. The server's counts, if it gives any, include the lines that it has cut.
const filesOf = patch => parsePatch(patch.text).map((file, i) => ({ ...file, ...patch.files?.[i] }));

// diffView shows a patch. Its options are:
//   outOfScope, the paths to mark and put first;
//   whole, which asks for the patch of one file that was cut, given that file's first line;
//   opened, a Map in which it keeps the reader's choices from one drawing to the next.
function diffView(patch, { outOfScope = [], whole, opened = new Map() } = {}) {
  const files = filesOf(patch),
    sum = key => files.reduce((n, file) => n + file[key], 0);
  const total = patch.total ?? { files: files.length, added: sum('added'), removed: sum('removed') };
  // What git cannot apply, such as an ignored file, is named in the lines before the first file.
  const notes = /^(# .*\n)*/.exec(patch.text)[0].replace(/^# /gm, '');
  if (!files.length && !notes && !patch.cut) return quiet('Its changes cancel out: the files are as they were.');

  // A patch names files from the top of the repository, and a run from its workdir.
  const ends = outOfScope.map(path => `/${path.replace(/^(\.\.\/)+/, '')}`);
  for (const file of files) file.outOfScope = ends.some(end => `/${file.path}`.endsWith(end));
  files.sort((a, b) => b.outOfScope - a.outOfScope);
  let room = OPEN_LINES;
  for (const file of files) {
    const huge = files.length > 1 && (file.cut || file.lines.length > 500);
    if (!huge) room -= Math.min(file.lines.length, 500);
    file.open = opened.get(file.first) ?? (file.lines.length > 0 && room > 0 && !huge);
  }
  return h(
    'div.diff',
    h(
      'div.caption',
      h('span.grow', plural(total.files, 'file')),
      lineCounts(total),
      !patch.cut && copyButton(patch.text),
    ),
    notes && code(notes.trim()),
    some(files, 200, list => list.map(file => diffFile(file, whole, opened))),
    total.files > files.length &&
      h('p.gap', `${plural(total.files - files.length, 'more file')} left out. \`vernier diff\` prints them all.`),
  );
}

function diffFile(file, whole, opened) {
  function body(shown, more) {
    const showAll = () => fill(el, later(more(file.first).then(patch => body(filesOf(patch)[0] ?? shown))));
    const cut = more
      ? h('button.more', { onclick: showAll }, 'Show the rest of this file')
      : h('p.gap', 'The rest of this file is left out. `vernier diff` prints all of it.');
    const el = h(
      'div',
      diffLines(shown),
      shown.cut && !shown.binary ? cut : !shown.lines.length && h('p.gap', 'No lines to show'),
    );
    return el;
  }
  const summary = [
    h('span.mono.grow', file.path),
    file.outOfScope && badge('out of scope', 'bad'),
    file.marks.map(mark => badge(mark)),
    lineCounts(file),
  ];
  const el = disclosure(summary, () => body(file, !boot.stored && whole), file.open);
  el.addEventListener('toggle', () => opened.set(file.first, el.open));
  return el;
}

const hasDiff = (run, row) => !run.view.legacy && !!(row.wrote || row.diffOf);

// followedDiff shows the changes of a row, and shows them again whenever a record has changed them.
// With the address of its step, it shows those of all that step's attempts.
function followedDiff(run, index, outOfScope, step) {
  const body = h('div', h('p.quiet.loading', 'Loading…')),
    alert = h('div'),
    underWay = quiet('An attempt’s changes appear here when it ends.');
  const el = h('div.changes', alert, body, underWay);
  const opened = new Map(),
    undoneOpened = new Map();
  let shownRev = null;

  function draw(row, patch, ask) {
    const undone = patch.undone?.text && patch.undone;
    const wholeUndone = file => ask({ file }).then(found => found.undone);
    fill(
      body,
      row.diffOf && quiet('This has the changes of all the step’s attempts, since those out of scope stay open.'),
      undone && !patch.text
        ? quiet('Its changes were undone, so the files are as they were.')
        : diffView(patch, { outOfScope, opened, whole: file => ask({ file }) }),
      undone && section('Undone', diffView(undone, { outOfScope, opened: undoneOpened, whole: wholeUndone })),
    );
  }
  poll(el, alert, async () => {
    const row = run.rows[index],
      ended = FINISHED.has(run.view.status);
    underWay.hidden = toneOf(stateOf(run, row)) !== 'live';
    if (row.diffRev !== shownRev) {
      const ask = more => request(`${run.path}/diff`, { address: step ?? row.diffOf ?? row.address, ...more });
      try {
        draw(row, await ask(), ask);
      } catch (error) {
        // What is shown is out of date.
        fill(body, error.absent && quiet(error.message));
        if (!error.absent) throw error;
      }
      shownRev = row.diffRev;
    }
    return ended ? 0 : 500;
  });
  return el;
}

function savedPatchView(run, name) {
  const ask = more => request(`${run.path}/patch`, { name, ...more });
  return later(ask().then(patch => diffView(patch, { whole: file => ask({ file }) })));
}
