// The keys that work on every page, and their list. A page with a `key` function takes the others itself.

const KEYS = [
  [['j', 'k', '↓', '↑'], 'Move in a list, or in a run’s timeline'],
  [['→', '←'], 'Unfold and fold a row, or go to another tab'],
  [['Enter'], 'Open what is chosen; in a run, go to its tabs'],
  [['Esc'], 'Leave a field; in a run, go back to the timeline'],
  [['n'], 'Go to a run’s next problem'],
  [['a'], 'Go to what a run waits for'],
  [['/'], 'Filter'],
  [['?'], 'Show this list'],
];

function showKeys() {
  const dialog = h(
    'dialog',
    { 'aria-label': 'Keys', onclose: () => dialog.remove() },
    h('h2', 'Keys'),
    facts(...KEYS.map(([keys, does]) => [keys.map(key => h('kbd', key)), does])),
    h('button', { onclick: () => dialog.close() }, 'Close'),
  );
  document.body.append(dialog);
  dialog.showModal();
}

function shortcut(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || target.closest('dialog')) return;
  if (target.matches('input:not([type=checkbox]), textarea, select')) {
    if (key === 'Escape') target.blur();
    return;
  }
  const search = document.querySelector('input[type=search]');
  if (key === '?') {
    showKeys();
  } else if (key === '/' && search) {
    search.focus();
    event.preventDefault();
  } else if (shown.page.key) {
    shown.page.key(event);
  } else {
    moveInList(event);
  }
}

// moveInList moves among the elements of the class "open". Elsewhere the arrows go on scrolling.
function moveInList(event) {
  const rows = [...document.querySelectorAll('.open')];
  const inList = event.target.matches('body, main, nav a, .open');
  const by = { j: 1, k: -1, ArrowDown: inList && 1, ArrowUp: inList && -1 }[event.key];
  const row = by && rows[Math.max(rows.indexOf(document.activeElement) + by, 0)];
  if (!row) return;
  row.focus();
  event.preventDefault();
}
