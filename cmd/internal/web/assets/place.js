// The reader's place: kept when part of a page is drawn again, and found again by Back.

// part is a piece of a page that is drawn again only when what it shows has changed. The focus stays on the
// link with the same address, or on the control with the same name.
function part(draw) {
  const el = h('div'),
    fresh = changed();
  const keyOf = control => control.getAttribute('name') ?? control.getAttribute('href');
  function show(...data) {
    if (!fresh(data)) return;
    const key = el.contains(document.activeElement) && keyOf(document.activeElement);
    fill(el, draw(...data));
    if (key)
      [...el.querySelectorAll('[name], [href]')].find(other => keyOf(other) === key)?.focus({ preventScroll: true });
  }
  return { el, show };
}

// places has, by the address of a page that was left, how far it was scrolled and which link led away.
const places = new Map();
let placeWatcher;

const linksTo = (main, hash) => [...main.querySelectorAll('a')].filter(a => a.hash === hash);

function leavePlace(main, from) {
  placeWatcher?.disconnect();
  const links = linksTo(main, location.hash);
  const nth = links.length ? Math.max(links.indexOf(document.activeElement), 0) : null;
  places.set(from, { top: scrollY, hash: location.hash, nth });
}

// findPlace waits until the page has drawn the place, unless the reader moves first.
function findPlace(main) {
  const place = places.get(location.hash);
  if (!place) return;
  const watcher = new MutationObserver(look);
  function look() {
    const link = linksTo(main, place.hash)[place.nth];
    if (place.nth === null ? document.documentElement.scrollHeight < place.top + innerHeight : !link) return;
    watcher.disconnect();
    scrollTo(0, place.top);
    link?.focus();
  }
  placeWatcher = watcher;
  watcher.observe(main, { childList: true, subtree: true });
  for (const move of ['wheel', 'pointerdown', 'keydown'])
    addEventListener(move, () => watcher.disconnect(), { once: true });
}
