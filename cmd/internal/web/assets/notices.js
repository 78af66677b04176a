// What a run's page says first: what went wrong, and what the run waits for.

function runNotices(run) {
  const gates = gateList(run);
  // Each part is drawn again only when what it says has changed, so that its form keeps its state.
  const part = (basis, content) => {
    const el = h('div'),
      isNew = changed();
    const draw = () => isNew(basis(run.view)) && fill(el, content(run.view)) && run.drawn && holdButtons(el);
    return { el, draw };
  };
  const parts = [
    part(
      ({ problem, drive, warnings, offBranch }) => [problem, drive?.error, drive?.warnings, warnings, offBranch],
      warningsOf,
    ),
    part(
      ({ drive }) => drive?.reloaded,
      ({ drive }) => drive?.reloaded && notice('again', 'Reloaded', scrolling(code(drive.reloaded))),
    ),
    part(
      ({ status, cause, failedParts }) => [status, cause, failedParts],
      view => endingOf(run, view),
    ),
    gates,
    part(
      ({ status, waiting }) => [status, waiting],
      view => pauseOf(run, view),
    ),
    part(({ notes, status }) => [notes, FINISHED.has(status)], notesOf),
  ];
  return {
    el: h(
      'div.notices',
      run.refused,
      parts.map(part => part.el),
    ),
    draw() {
      for (const part of parts) part.draw();
    },
  };
}

function warningsOf({ problem, drive, warnings, offBranch }) {
  const offLines = offBranch?.map(off => `${off.kind} ${off.name}: ${off.why}`);
  return [
    problem &&
      notice('bad', 'This run cannot be read in full', prose(problem), quiet('What could be read is shown below.')),
    drive?.error && notice('bad', 'vernier could not go on', prose(drive.error)),
    [...new Set([...(drive?.warnings ?? []), ...(warnings ?? [])])].map(text => notice('wait', 'Warning', prose(text))),
    offLines && notice('wait', 'Work that is not on the branch', scrolling(prose(offLines.join('\n')))),
  ];
}

function endingOf(run, { status, summary, cause, failed, failedParts, legacy }) {
  const stopped = status === 'stopped' || (status === 'needs_human' && legacy);
  const outstanding = stopped || (status === 'done' && failedParts?.some(part => !part.passed));
  const redo = outstanding && steerable(run) && redoForm(run);
  return [
    stopped && notice('bad', sentence(wordOf(status)), causeOf(summary, cause), !failedParts && redo),
    failedParts &&
      notice(
        'wait',
        `It went on from ${plural(failed, 'failure')}`,
        some(failedParts, 5, list =>
          h(
            'ul.failed',
            list.map(part => failedPart(run, part)),
          ),
        ),
        redo,
      ),
  ];
}

function failedPart(run, { address, title, why, times, passed }) {
  return h(
    'li',
    rowLink(run, address, title),
    h('span.dim.grow.subject', { title: why }, uncoloured(why)),
    times > 1 && badge(`${count(times)} times`),
    passed && badge('passed later', 'good'),
  );
}

function pauseOf(run, { status, summary, waiting }) {
  if (status === 'interrupted')
    return notice('cut', 'Interrupted', summary && prose(sentence(summary)), steerable(run) && resumeForm(run));
  return (
    status === 'running' &&
    waiting &&
    notice('again', ['Waits until ', moment(waiting.until)], prose(waiting.reason), steerable(run) && endWaitForm(run))
  );
}

// notesOf lists the notes that no agent has got yet. Those of a finished run are among its warnings.
function notesOf({ notes, status }) {
  if (FINISHED.has(status)) return null;
  const waiting = (notes ?? []).filter(note => !note.deliveries?.length);
  return (
    waiting.length > 0 &&
    notice(
      'again',
      `${plural(waiting.length, 'note')} that no agent has got yet`,
      scrolling(prose(waiting.map(note => `${note.step ? `For ${note.step}: ` : ''}${note.text}`).join('\n'))),
    )
  );
}
