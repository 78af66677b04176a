// The skill inventory: every tier, with the shadowed and the invalid.

const TIERS = ['config', 'project', 'user', 'registry', 'builtin'];

function skillsPage(params) {
  const search = h('input', {
    type: 'search',
    value: params.q,
    placeholder: 'Filter skills',
    'aria-label': 'Filter skills',
    oninput: () => go({ q: search.value }),
  });
  const list = h('div.skills'),
    tally = h('span.dim.grow');
  let inventory;

  function draw() {
    const words = (params.q ?? '').toLowerCase().split(/\s+/);
    const skills = inventory.filter(s =>
      words.every(word => `${s.name} ${s.origin} ${s.description}`.toLowerCase().includes(word)),
    );
    const tiers = [...new Set([...TIERS, ...skills.map(s => s.origin)])]
      .map(tier => [tier, skills.filter(s => s.origin === tier)])
      .filter(([, found]) => found.length);
    const invalid = skills.filter(s => !s.ok).length;
    fill(
      tally,
      plural(skills.length, 'skill'),
      invalid > 0 && `, ${invalid} invalid`,
      '. Where two share a name, the earlier tier wins.',
    );
    fill(
      list,
      tiers.map(([tier, found]) =>
        section(
          tier,
          some(found, 200, part =>
            h(
              'div.group',
              part.map(s => skillEntry(s, skills.length === 1)),
            ),
          ),
        ),
      ),
      !skills.length && blank('No skill fits', h('code', 'vernier skills new NAME'), ' starts one.'),
    );
  }

  const el = h(
    'div.page',
    h('h1', 'Skills'),
    h('div.filters', tally, search),
    later(
      request('skills').then(found => {
        inventory = found.skills ?? [];
        draw();
        return [found.warnings?.map(warning => notice('wait', 'Warning', prose(warning))), list];
      }),
    ),
  );
  return {
    el,
    update(next) {
      params = next;
      if (document.activeElement !== search) search.value = params.q ?? '';
      if (inventory) draw();
    },
  };
}

function skillEntry(skill, open) {
  const summary = [
    h(`b.skillname.${skill.shadowed ? 'dim' : ''}`, skill.name),
    h(`span.grow.subject.${skill.ok ? 'dim' : 'bad'}`, skill.ok ? skill.description : skill.reason),
    !skill.ok && badge('invalid', 'bad'),
    skill.shadowed && badge('shadowed'),
    skill.warnings && badge(plural(skill.warnings.length, 'warning'), 'wait'),
  ];
  const entry = disclosure(
    summary,
    () => [
      facts(
        ['Invalid', skill.reason],
        ['Description', skill.description],
        ['Source', h('span.mono', skill.dir)],
        ['Warnings', skill.warnings?.map(prose)],
      ),
      later(
        request('skill', { dir: skill.dir }).then(more => [
          facts(
            ['Digest', more.digest && h('span.mono', more.digest)],
            ['Files', more.files && some(more.files, 12, names => h('span.mono', names.join(', ')))],
            ['Tools', more.tools?.join(', ')],
            ['Advice', more.advice?.map(prose)],
          ),
          more.versions?.length
            ? [
                table(
                  [
                    [
                      'Version',
                      'mono',
                      v => [shortDigest(v.digest), v.digest === more.digest && badge('current', 'skill')],
                    ],
                    ['Runs', 'num', v => count(v.runs)],
                    ['Loaded', 'num', v => `${count(v.loaded)} of ${count(v.attempts)}`],
                    [
                      'Passed first time',
                      'num',
                      v => (v.firstAttempts ? `${count(v.firstPassed)} of ${count(v.firstAttempts)}` : '–'),
                    ],
                    ['Cost', 'num.wide', v => cost(v.costUsd, v.unknownCostAttempts)],
                    ['Last used', 'num.dim.wide', v => moment(v.lastSeen)],
                  ],
                  more.versions,
                ),
                quiet(more.note),
              ]
            : quiet('No run has used it.'),
        ]),
      ),
    ],
    open,
  );
  entry.firstChild.classList.add('open');
  return entry;
}
