// Amounts, written as the terminal writes them. Tests hold both to testdata/amounts.json.

const count = n => n.toLocaleString('en-US');
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
const sentence = text => text.charAt(0).toUpperCase() + text.slice(1);
const shortDigest = digest => digest.replace('sha256:', '').slice(0, 12);
const pretty = value => JSON.stringify(value, null, 2);

// percent never rounds a failure away, nor a success.
function percent(rate) {
  const whole = Math.round(rate * 100);
  return `${rate > 0 && rate < 1 ? Math.min(Math.max(whole, 1), 99) : whole}%`;
}

// points writes the difference of two rates, with its sign.
function points(gap) {
  const whole = Math.round(Math.abs(gap) * 100);
  return `${gap < 0 && whole > 0 ? '-' : '+'}${whole}`;
}

// duration cuts off what is too fine to matter, as a clock does.
function duration(ms) {
  const pad = n => String(n).padStart(2, '0');
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (ms < 1000) return `${Math.max(Math.floor(ms), 0)}ms`;
  if (seconds < 10) return `${(Math.floor(ms / 100) / 10).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m${pad(seconds % 60)}s`;
  return `${Math.floor(minutes / 60)}h${pad(minutes % 60)}m`;
}

// scaled writes a count in the largest unit that suits it, each 1000 times the one before, to one decimal place.
function scaled(n, units) {
  let unit = 0;
  while (unit < units.length - 1 && Math.round((n * 10) / 1000 ** unit) >= 10000) unit++;
  return `${Math.round((n * 10) / 1000 ** unit) / 10}${units[unit]}`;
}

const tokens = n => scaled(n, ['', 'k', 'M']);
const bytes = n => scaled(n, [' B', ' KB', ' MB', ' GB', ' TB']);

// usd writes a known cost. One that is not zero never looks like zero.
function usd(amount) {
  if (amount > 0 && amount < 0.0001) return '<$0.0001';
  const places = amount > 0 && amount < 0.01 ? 4 : 2;
  return `$${(Math.round(amount * 10 ** places) / 10 ** places).toFixed(places)}`;
}

// cost writes the cost of attempts of which some reported none.
function cost(known, unpriced) {
  if (!unpriced) return usd(known ?? 0);
  return h('span', { title: `${plural(unpriced, 'attempt')} reported no cost` }, known ? `${usd(known)}+?` : '$?');
}

// tokenCount writes the tokens of attempts of which some reported none.
function tokenCount(known, uncounted, write = tokens) {
  if (!uncounted) return write(known ?? 0);
  return h('span', { title: `${plural(uncounted, 'attempt')} reported no tokens` }, known ? `${write(known)}+?` : '?');
}

// moment writes a time in the reader's zone.
function moment(iso) {
  const at = new Date(iso);
  if (!(at.getFullYear() > 1)) return '';
  const year = at.getFullYear() === new Date().getFullYear() && !boot.stored ? undefined : 'numeric';
  return h(
    'time',
    { datetime: iso, title: iso },
    at.toLocaleString(undefined, {
      year,
      month: 'short',
      day: 'numeric',
      hour: '2-digit',
      minute: '2-digit',
      second: '2-digit',
      hourCycle: 'h23',
    }),
  );
}
