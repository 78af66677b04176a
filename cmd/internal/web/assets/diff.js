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
      file = { path, marks: [], lines: [], added: 0, removed: 0 };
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

function diffView({ text, cut }, outOfScope) {
  const files = parsePatch(text),
    sum = key => files.reduce((n, file) => n + file[key], 0);
  const counts = (added, removed) =>
    h('span.counts', h('span.good', `+${count(added)}`), h('span.bad', `−${count(removed)}`));
  const lines = list =>
    h(
      'div.hunks',
      list.map(([kind, before, after, line]) =>
        h(`div.${kind}`, h('span.no', before), h('span.no', after), h('span.src', line)),
      ),
    );
  let room = OPEN_LINES;
  for (const file of files) {
    room -= Math.min(file.lines.length, 500);
    file.open = file.lines.length > 0 && room > 0;
  }
  if (!files.length && !cut) return quiet('Its changes cancel out: the files are as they were.');
  return h(
    'div.diff',
    h(
      'div.caption',
      h('span.grow', plural(files.length, 'file')),
      counts(sum('added'), sum('removed')),
      !cut && copyButton(text),
    ),
    cut && h('p.gap', 'The diff is too long, and this is its start. `vernier diff` prints all of it.'),
    some(files, 200, list =>
      list.map(file =>
        disclosure(
          [
            h('span.mono.grow', file.path),
            outOfScope?.includes(file.path) && badge('out of scope', 'bad'),
            file.marks.map(mark => badge(mark)),
            counts(file.added, file.removed),
          ],
          () => (file.lines.length ? some(file.lines, 500, lines) : h('p.gap', 'No lines to show')),
          file.open,
        ),
      ),
    ),
  );
}
