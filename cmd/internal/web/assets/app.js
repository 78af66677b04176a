// Requests, routes and the frame around every page. All that picks a view is in the URL's fragment.

const boot = parseExactly(document.getElementById('boot').textContent);
const token = new URLSearchParams(location.search).get('token');

const query = params =>
  String(new URLSearchParams(Object.entries(params).filter(([, value]) => value != null && value !== '')));
const encoded = path => path.split('/').map(encodeURIComponent).join('/');
const apiURL = (path, params) => `/api/${encoded(path)}?${query({ ...params, token })}`;
const link = (path, params = {}) => `#/${encoded(path)}${query(params) && '?'}${query(params)}`;

// A page in one file can link only to itself.
const pageLink = (path, text, params) => (boot.stored ? h('span', text) : h('a', { href: link(path, params) }, text));

// parseExactly is JSON.parse, but keeps the digits of a number that a double would round. A user's JSON may hold one.
function parseExactly(text) {
  const rounds = digits => digits.length > 15 && String(Number(digits)) !== digits;
  // A reviver is slow, and few answers need it.
  const needed = JSON.rawJSON && text.match(/(?<=[:,[])-?\d[\d.]{15,}(e[-+]?\d+)?/gi)?.some(rounds);
  const keep = (_, value, { source }) => (typeof value === 'number' && rounds(source) ? JSON.rawJSON(source) : value);
  return JSON.parse(text, needed ? keep : undefined);
}

// request asks the server or, in a page in one file, looks up what it would have said.
// With a body, which is a value or its JSON, it is a POST.
async function request(path, params = {}, body) {
  let answer;
  if (boot.stored) {
    answer = boot.stored[[path, ...Object.values(params)].join(' ')];
    if (!answer)
      throw Object.assign(new Error('This was left out to keep the file small. `vernier ui` shows all of the run.'), {
        absent: true,
      });
  } else {
    const post = body && { method: 'POST', body: typeof body === 'string' ? body : JSON.stringify(body) };
    const response = await fetch(apiURL(path, params), post).catch(() => {
      throw new Error('vernier ui does not answer. If it has ended, start it again and open the URL that it prints.');
    });
    const text = await response.text();
    if (response.headers.get('Content-Type') !== 'application/json') throw new Error(text);
    answer = parseExactly(text);
  }
  if (answer.refused) throw new Error(answer.refused);
  return answer;
}

// poll calls look now, and again after the milliseconds that it returns, while
// el is on the page and the tab is seen. What poll returns looks at once.
function poll(el, alert, look) {
  let timer,
    turn = 0;
  const newProblem = changed();
  const next = ms => {
    timer = setTimeout(() => el.isConnected && (document.hidden ? next(300) : now()), ms);
  };
  async function now() {
    const mine = ++turn,
      current = () => mine === turn;
    clearTimeout(timer);
    let wait = 3000,
      problem = '';
    try {
      wait = await look(current);
    } catch (error) {
      problem = error.message;
    }
    if (!current()) return;
    if (newProblem(problem)) fill(alert, problem && failure(problem));
    if (wait && !boot.stored) next(wait);
  }
  now();
  return now;
}

// go shows another view of the same page. It adds to the history only if asked to.
function go(params, push = false) {
  const to = link(shown.path, params);
  if (push) location.hash = to;
  else location.replace(to);
}

// needs counts the runs that wait for a person.
const shown = { path: null, hash: null, page: null, needs: 0 };

function drawTitle() {
  if (boot.stored) return;
  const name = shown.path.split('/')[1] ?? sentence(shown.path);
  document.title = `${shown.needs ? `(${count(shown.needs)}) ` : ''}${name} · vernier`;
}

// countNeeds goes on in a hidden tab too, since that is where its title is read.
async function countNeeds() {
  // Each page says for itself that the server has gone.
  shown.needs = (await request('needs').catch(() => ({ runs: 0 }))).runs;
  drawTitle();
  setTimeout(countNeeds, 3000);
}

function pageAt(path, params) {
  const [kind, id] = path.split('/');
  if (kind === 'runs') return id ? runPage(id, params) : runsPage(params);
  if (kind === 'start' && !boot.stored) return startPage(params);
  if (kind === 'evals') return id ? evalPage(id, params) : evalsPage();
  if (kind === 'skills') return skillsPage(params);
  if (kind === 'skill') return skillPage(params);
  return { el: h('div.page', blank('There is no such page', pageLink('runs', 'Go to the runs'))) };
}

function route(main, nav) {
  const url = new URL(location.hash.slice(1).replace(/^\/*/, '/'), 'http://localhost');
  const params = Object.fromEntries(url.searchParams);
  let path = url.pathname.slice(1);
  try {
    path = decodeURIComponent(path);
  } catch {
    /* It then names no page. */
  }
  path = boot.home || path || 'runs';
  // An entry of the browser's history has a state only if it was shown before.
  const returning = !!history.state,
    from = shown.hash;
  history.replaceState(true, '');
  shown.hash = location.hash;
  if (path === shown.path) return shown.page.update?.(params);
  const first = !shown.page;
  if (!first) leavePlace(main, from);
  shown.path = path;
  drawTitle();
  shown.page = pageAt(path, params);
  fill(main, shown.page.el);
  for (const a of nav.children)
    a.ariaCurrent = a.hash === link(path === 'skill' ? 'skills' : path.split('/')[0]) ? 'page' : null;
  if (!first) main.focus();
  scrollTo(0, 0);
  if (returning) findPlace(main);
}

function themeButton() {
  const themes = ['auto', 'light', 'dark'];
  const button = h('button.plain.theme', {
    onclick: () => set(themes[(themes.indexOf(document.documentElement.dataset.theme) + 1) % 3]),
  });
  // A browser may deny a local file its storage.
  const storage = use => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  function set(theme) {
    document.documentElement.dataset.theme = theme;
    button.textContent = `Theme: ${theme}`;
    storage(s => s.setItem('vernier-theme', theme));
  }
  set(themes.find(theme => theme === storage(s => s.getItem('vernier-theme'))) ?? 'auto');
  return button;
}

addEventListener('DOMContentLoaded', () => {
  const nav = h(
    'nav',
    { 'aria-label': 'Pages' },
    boot.stored ? [] : ['runs', 'skills', 'evals'].map(path => pageLink(path, sentence(path))),
  );
  const main = h('main', { tabindex: -1 });
  document.body.append(
    h(
      'header.top',
      h('span.brand', icon('mark'), 'vernier'),
      nav,
      h('span.project', boot.stored ? 'saved page' : boot.project),
      h('button.plain.keys', { onclick: showKeys, 'aria-keyshortcuts': '?' }, 'Keys'),
      themeButton(),
    ),
    main,
  );
  history.scrollRestoration = 'manual';
  addEventListener('hashchange', () => route(main, nav));
  addEventListener('keydown', shortcut);
  route(main, nav);
  // With many runs, counting them would hold up the first page.
  if (!boot.stored) setTimeout(countNeeds, 800);
});
