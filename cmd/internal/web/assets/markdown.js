// Markdown, drawn from the tree that the server parsed. Raw HTML is text, and no image is loaded.

// markdownLink leads to a route of this page, if the caller has given one, or to another site, which learns nothing
// of this page. An address that is not safe is only shown.
function markdownLink({ url, follow, route }, label) {
  if (route) return h('a', { href: route }, label);
  if (!follow) return h('span', label, url && url !== label[0] && h('span.dim', ` (${url})`));
  return h('a', { href: url, title: url, target: '_blank', rel: 'noopener noreferrer' }, label);
}

const markdownCell = tag => (node, body) => h(tag, { style: { textAlign: node.align } }, body);

const MARKDOWN_ELEMENTS = {
  paragraph: (_, body) => h('p', body),
  inline: (_, body) => h('span', body),
  // A text's headings rank below those of the page around it.
  heading: ({ number }, body) => h(`h${Math.min(number + 3, 6)}.level${number}`, body),
  quote: (_, body) => h('blockquote', body),
  bullets: (_, body) => h('ul', body),
  numbers: ({ number = 0 }, body) => h('ol', { start: number }, body),
  item: (_, body) => h('li', body),
  rule: () => h('hr'),
  emphasis1: (_, body) => h('em', body),
  emphasis2: (_, body) => h('strong', body),
  struck: (_, body) => h('del', body),
  code: (_, body) => h('code', body),
  block: (_, body) => code(body),
  literal: (_, body) => h('pre.literal', body),
  link: markdownLink,
  image: (node, body) => markdownLink(node, ['[image', body.length > 0 && ': ', body, ']']),
  table: (_, body) => h('div.scroll', { tabindex: 0 }, h('table', body)),
  row: (_, body) => h('tr', body),
  header: markdownCell('th'),
  cell: markdownCell('td'),
};

function markdownNode(node) {
  if (!node.kind) return node.text;
  return MARKDOWN_ELEMENTS[node.kind](node, node.text ? [node.text] : (node.children ?? []).map(markdownNode));
}

// markdown shows a text rendered, with a button for its source. With no tree there is only the text.
function markdown(text, tree) {
  const onlyText = tree?.every(node => node.kind === 'paragraph' && node.children?.every(child => !child.kind));
  if (!tree?.length || onlyText) return prose(text);
  const body = h('div');
  const button = h('button.plain', { type: 'button', onclick: () => show(button.ariaPressed !== 'true') }, 'Source');
  function show(source) {
    button.ariaPressed = source;
    fill(body, source ? code(text) : h('div.rendered', tree.map(markdownNode)));
  }
  show(false);
  return h('div.markdown', button, body);
}
