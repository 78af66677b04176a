// The skill inventory: every tier, with the shadowed and the invalid.

const TIERS = ['config', 'project', 'user', 'registry', 'builtin'];

const skillBadges = skill => [!skill.ok && badge('invalid', 'bad'), skill.shadowed && badge('shadowed')];

function skillEntry(skill) {
  return h(
    'a.open.skillentry',
    { href: link('skill', { name: skill.name, dir: skill.dir }) },
    h(`b.skillname.${skill.shadowed ? 'dim' : ''}`, skill.name),
    h(`span.grow.subject.${skill.ok ? 'dim' : 'bad'}`, skill.ok ? skill.description : skill.reason),
    skillBadges(skill),
    skill.warnings && badge(plural(skill.warnings.length, 'warning'), 'wait'),
  );
}

function skillTiers(skills, warnings) {
  const tiers = [...new Set([...TIERS, ...skills.map(s => s.origin)])]
    .map(tier => [tier, skills.filter(s => s.origin === tier)])
    .filter(([, found]) => found.length);
  return [
    warnings?.map(warning => notice('wait', 'Warning', h('p', warning))),
    tiers.map(([tier, found]) =>
      h(
        'section',
        h('h2', tier),
        some(found, 200, list => h('div.group', list.map(skillEntry))),
      ),
    ),
    !skills.length && blank('No skill fits', h('code', 'vernier skills new NAME'), ' starts one.'),
  ];
}

function skillsPage(params) {
  const search = h('input', {
    type: 'search',
    value: params.q,
    placeholder: 'Filter skills',
    'aria-label': 'Filter skills',
    oninput: () => go({ q: search.value }),
  });
  const alert = h('div'),
    list = part(skillTiers),
    tally = h('span.dim.grow');
  const el = h('div.page.skills', h('h1', 'Skills'), h('div.filters', tally, search), alert, list.el);
  let inventory;

  function draw() {
    const words = (params.q ?? '').toLowerCase().split(/\s+/);
    const skills = (inventory.skills ?? []).filter(s =>
      words.every(word => `${s.name} ${s.origin} ${s.description}`.toLowerCase().includes(word)),
    );
    const invalid = skills.filter(s => !s.ok).length;
    fill(
      tally,
      plural(skills.length, 'skill'),
      invalid > 0 && `, ${invalid} invalid`,
      '. Where two share a name, the earlier tier wins.',
    );
    list.show(skills, inventory.warnings);
  }

  poll(el, alert, async () => {
    inventory = await request('skills');
    draw();
    return 5000;
  });
  return {
    el,
    update(next) {
      params = next;
      if (document.activeElement !== search) search.value = params.q ?? '';
      if (inventory) draw();
    },
  };
}
