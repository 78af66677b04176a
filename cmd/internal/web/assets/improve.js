// The report of `vernier improve`: its verdict, the patch, and the search that led there.

const FATE_TONES = { kept: 'good', refused: 'bad' };
const versionName = number => (number ? `edit ${number}` : 'today’s skill');

// searchFindings says the verdict in words, and what a reader must know to weigh it.
function searchFindings(r) {
  const test = r.test;
  const note = text => findingLine('none', text);
  return h(
    'ul.findings',
    r.verdict === 'no data'
      ? note('There is no verdict yet. Validation only picks an edit; the test at the end says whether it helps.')
      : findingLine(VERDICT_TONES[r.verdict] ?? 'none', h('b', sentence(r.verdict)), `: ${r.summary}.`),
    test &&
      note(
        `Of ${plural(test.cases, 'case')} that the search had not seen, it improved ${test.better} ` +
          `and worsened ${test.worse} (p ${test.p < 0.001 ? '< 0.001' : `= ${pValue(test.p)}`}).`,
      ),
    test &&
      r.judgedBefore > 0 &&
      note(
        `Some have judged this skill before, in ${plural(r.judgedBefore, 'earlier test')}; p does not allow for that.`,
      ),
    test?.unscored > 0 && note(`${plural(test.unscored, 'trial')} could not be scored, and counted neither way.`),
  );
}

function searchPatch(r, patch) {
  const apply = `vernier improve --resume ${r.id} --apply`;
  let state = 'It has not been shown to help. Your files are unchanged.';
  if (r.applied) state = 'It was written over the skill.';
  else if (r.verdict === 'better') state = ['vernier has not applied it. ', h('code', apply), ' does.'];
  return figure('The patch', state, diffView({ text: patch }));
}

function searchTest({ test, trigger }) {
  const sides = [
    { name: versionName(0), rate: test.today.passRate, tone: 'none', ...test.today },
    { name: versionName(test.candidate), rate: test.winner.passRate, ...test.winner },
  ];
  return figure(
    'The test',
    `${trigger ? 'Loaded the skill just where it should' : 'Passed'}, on cases that neither the author nor validation saw.`,
    ratePlot(sides),
    table(
      [
        ['Per trial', 'name', side => side.name],
        trigger && ['Finished', 'num', side => `${side.finished}/${side.rate.of}`],
        ['Tokens', 'num', side => usedTokens(side.mean)],
        ['Cost', 'num', side => usedCost(side.mean)],
        ['Time', 'num', side => duration(side.mean.timeMs)],
      ],
      sides,
    ),
  );
}

const fateBadge = (candidate, winner) =>
  candidate.number === winner ? badge('winner', 'skill') : badge(candidate.fate, FATE_TONES[candidate.fate]);

function searchResult({ search: r, patch }) {
  const { training, validation, test } = r.split;
  const cases = ({ cases, rounds }) =>
    `${cases.length === 1 ? 'Case' : 'Cases'} ${cases.join(', ')}${rounds > 1 ? `; ${rounds} trials of each` : ''}`;
  const validated = r.candidates.filter(candidate => candidate.validation.of);
  return [
    reportHead(
      r,
      [r.trigger ? 'Improving the trigger of ' : 'Improving ', pageLink('skill', r.skill, { name: r.skill })],
      r.id,
      [count(r.trials), h('span.dim', ` of up to ${count(r.mostTrials)}`)],
    ),
    searchFindings(r),
    patch && searchPatch(r, patch),
    r.test && searchTest(r),
    figure(
      'The search',
      `On ${r.subject}. These validation rates picked the winner, so they flatter it.`,
      r.today.of > 0 &&
        ratePlot(
          [
            { name: versionName(0), rate: r.today, tone: 'none' },
            validated.map(c => ({
              name: versionName(c.number),
              rate: c.validation,
              end: fateBadge(c, r.test?.candidate),
            })),
          ].flat(),
          'Fate',
        ),
      facts(
        ['Training', cases(training)],
        ['Validation', cases(validation)],
        ['Test', cases(test)],
        ['Ended', r.closed && sentence(`${r.closed}.`)],
      ),
    ),
  ];
}

function searchEdit(candidate, edit, winner) {
  const { number, parent, why, words, runId } = candidate;
  return [
    h(
      'h3.line',
      sentence(versionName(number)),
      h('span.dim', `of ${versionName(parent)}`),
      fateBadge(candidate, winner),
    ),
    h('p.prose', sentence(`${why}.`)),
    words && h('blockquote', markdown(words, edit.wordsTree)),
    quiet('The author’s run: ', h('span.mono', pageLink(`runs/${runId}`, runId))),
    edit.patch && disclosure('Its changes', () => diffView({ text: edit.patch })),
  ];
}

// editsSection draws each edit by itself, so that one stays open while the search adds others.
function editsSection() {
  const parts = [],
    list = h('div.group.edits');
  const el = figure('Edits', '', list);
  el.hidden = true;
  function show({ search, edits }) {
    search.candidates.forEach((candidate, i) => {
      if (!parts[i]) {
        parts[i] = part(searchEdit);
        list.append(parts[i].el);
      }
      parts[i].show(candidate, edits[i], search.test?.candidate);
    });
    el.hidden = !parts.length;
  }
  return { el, show };
}

// searchTrials leaves out the author's runs, which have no case.
const searchTrials = stages =>
  stages.flatMap(stage => stage.trials.filter(trial => trial.case).map(trial => ({ ...trial, stage: stage.subject })));
