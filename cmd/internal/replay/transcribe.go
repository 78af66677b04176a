package replay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// transcriber turns a run's records into entries. Attempts that an outage, a login,
// a budget or a kill cut short are no part of the loop's behaviour: they are left
// out, and what they changed goes to the attempt that finished their work.
type transcriber struct {
	normalizer
	timeline history.Timeline
	// stoppedFromOutside says that a cause outside the loop stopped the run.
	stoppedFromOutside bool
	dir                string
	read               loop.FileReader
	artifacts          artifactLog
	faults             []error
	// secrets are masked in files. lacking are those of the run that it does not have.
	secrets *secret.Set
	lacking map[journal.Secret]bool
	// inVain has the attempts that a mend has made needless. They are left out as well.
	inVain map[string]bool

	steps []*entry
	// entries are by the address in the journal. One that is left out is nil.
	entries map[string]*entry
	// The rest is by a step's address: its number of attempts, and what those that were left out had.
	counts  map[address.Address]int
	prompts map[string]text
	changed map[string]map[string]string
	// first has the checkpoint from before each path's first change.
	first map[string]string
}

// transcribe returns a run's input, start, steps and status. With an error they go as far as they can.
func transcribe(p *loop.Project, runID string, aliases marks) (*Recording, *journal.Meta, error) {
	result, err := p.Inspect(runID)
	if err != nil {
		return nil, nil, err
	}
	records, err := journal.Read(result.Journal)
	if err != nil {
		return nil, nil, err
	}
	meta, dir := withSecretMarks(records[0]).Meta, filepath.Dir(result.Journal)
	t := &transcriber{
		normalizer: normalizer{append(marksOf(p.Dir, dir, meta), aliases...), map[string]string{}}, dir: dir,
		entries: map[string]*entry{}, counts: map[address.Address]int{},
		prompts: map[string]text{}, changed: map[string]map[string]string{}, first: map[string]string{},
	}
	if t.read, err = p.Files(runID); err != nil {
		return nil, nil, err
	}
	if t.artifacts, err = newArtifactLog(p, runID); err != nil {
		return nil, nil, err
	}
	if t.secrets, err = p.SecretsOf(runID); err != nil {
		return nil, nil, err
	}
	t.lacking = map[journal.Secret]bool{}
	mended := slices.ContainsFunc(records, isMend)
	records, t.inVain = withoutMends(records)
	for _, record := range records {
		t.add(withSecretMarks(record))
		if record.Reload != nil && !record.Reused {
			meta.Pinned = record.Reload.Pinned
		}
	}
	r := &Recording{Format: format, Language: meta.Pinned.Language, Steps: inLoopOrder(t.steps), Status: result.Status}
	r.mended = mended
	if string(meta.Inputs) != "{}" {
		r.Input = t.json(meta.Inputs)
	}
	for _, path := range slices.Sorted(maps.Keys(t.first)) {
		r.Start = append(r.Start, t.fileOf(path, version{}, t.version(t.first[path], path)))
	}
	isOutside := func(g loop.Gate) bool { return outsideLoop(g.Cause) }
	switch {
	case meta.Parent != nil && meta.Parent.Only:
		err = errors.New("it is a trial of one step; record the run that it came from")
	case result.Status == journal.Running || result.Status == journal.Interrupted:
		err = fmt.Errorf("it is %s; let it end first", result.Status)
	case slices.ContainsFunc(result.Gates, isOutside), t.stoppedFromOutside:
		err = fmt.Errorf("it ended for a reason outside its loop: %s", result.Decision.Summary)
	}
	return r, meta, cmp.Or(err, errors.Join(t.faults...))
}

// outsideLoop reports whether a cause is no part of a loop's behaviour, so that a replay would not meet it.
func outsideLoop(cause journal.Cause) bool {
	switch cause {
	case journal.CauseSetup, journal.CauseOutage, journal.CauseBudget, journal.CauseInterrupted, journal.CauseCancelled,
		journal.CauseCommit, journal.CauseHooks, journal.CauseSecret:
		return true
	}
	return false
}

func cutShort(r *journal.Result) bool {
	switch r.Class {
	case stored.ClassLogin, stored.ClassSetup, stored.ClassRateLimit, stored.ClassOutage, stored.ClassBudget:
		return true
	}
	return r.Status == journal.AttemptInterrupted
}

func (t *transcriber) add(r *journal.Record) {
	row := t.timeline.Add(r)
	t.noteArtifacts(r, row.Step)
	switch {
	case r.Resumed != nil:
		t.addWorkdir(r.Resumed.Workdir, t.timeline.Meta)
	case r.Rebind != nil:
		t.faults = append(t.faults,
			errors.New("a resume changed its bindings on the way; fork it at its first step, and record that"))
	case r.Started != nil && r.Started.FallbackFor != "":
		t.faults = append(t.faults, fmt.Errorf("%s ran on a fallback, which a replay would not; "+
			"fork the run at that step, and record that", r.Address))
	case r.Decision != nil && r.Decision.Cause == journal.CauseOwnBudget:
		t.faults = append(t.faults, fmt.Errorf("%s spent its own budget, which a replay would not, as it costs nothing",
			r.Decision.BudgetOf))
	case r.Result != nil:
		t.result(r, row)
	case r.Effects != nil:
		t.checkSecrets(r.Effects)
		t.effects(r, row.Step)
	case r.Contract != nil:
		for _, c := range r.Contract.Checks {
			t.printed(c.Detail)
			if !c.Passed && r.Attempt > 0 {
				t.note(r, "check "+strconv.Quote(c.Label)+" failed")
			}
		}
	case r.Skipped != nil:
		t.note(r, "skipped")
	case r.Question != nil:
		t.entry(r).Prompt = t.prompt(r.Question.Text)
	case r.Answer != nil && r.Address == "":
		// It is about the closing commit, which a replay does not make.
		t.stoppedFromOutside = t.stoppedFromOutside || r.Answer.Verdict == journal.Reject
	case r.Answer != nil && t.entry(r) != nil:
		e := t.entry(r)
		e.People = append(e.People, answer{
			Verdict: r.Answer.Verdict, Note: t.hide(r.Answer.Note), Output: t.json(r.Answer.Output),
			Artifacts: t.takeArtifacts(""),
		})
	case r.Rollback != nil && r.Rollback.Reason == stored.RollbackUnfinished:
		if e := t.entry(r); e != nil && len(e.People) > 0 {
			e.People[len(e.People)-1].Rollback = true
		}
	case r.Merge != nil && !r.Merge.Merged:
		t.note(r, "not merged")
	case r.Decision != nil && outsideLoop(r.Decision.Cause):
		t.stoppedFromOutside = t.stoppedFromOutside || r.Decision.Kind == journal.Stop
	case r.Decision != nil && r.Address != "":
		t.decision(r)
	}
}

func (t *transcriber) entry(r *journal.Record) *entry {
	e, known := t.entries[r.Address]
	if !known {
		e = &entry{At: r.Address}
		if at := address.Address(r.Address); at.Attempt() > 0 {
			t.counts[at.Step()]++
			e.At = at.Step().WithAttempt(t.counts[at.Step()]).String()
		}
		t.entries[r.Address], t.steps = e, append(t.steps, e)
	}
	return e
}

func (t *transcriber) note(r *journal.Record, what string) {
	if e := t.entry(r); e != nil {
		e.Outcome = text(strings.TrimPrefix(string(e.Outcome)+", "+what, ", "))
	}
}

func (t *transcriber) decision(r *journal.Record) {
	d := r.Decision
	switch {
	case d.Cause != "":
		t.note(r, fmt.Sprintf("%s (%s)", d.Kind, d.Cause))
	case r.Attempt == 0 && t.entries[r.Address] == nil:
		// The passes of a block show in the addresses of its steps.
	case d.Kind == journal.Continue:
		t.note(r, "passed")
	default:
		t.note(r, string(d.Kind))
	}
}

func (t *transcriber) result(r *journal.Record, attempt *history.Row) {
	step, result, started := attempt.Step, r.Result, attempt.Started
	i := slices.IndexFunc(result.Evidence, func(e journal.Evidence) bool { return e.Role == stored.RolePrompt })
	if i >= 0 && t.prompts[step] == "" {
		raw, err := os.ReadFile(filepath.Join(t.dir, result.Evidence[i].Path))
		t.faults = append(t.faults, err)
		t.prompts[step] = t.prompt(string(raw))
	}
	if cutShort(result) || t.inVain[r.Address] {
		t.entries[r.Address] = nil
		return
	}
	e := t.entry(r)
	e.Prompt, t.prompts[step] = t.prompts[step], ""
	switch started.ExecutorID {
	case journal.ScriptExecutor:
		t.printed(result.Text)
		t.printed(result.Error)
		return
	case journal.MemoryExecutor:
		var output struct{ Rules []string }
		_ = json.Unmarshal(result.Output, &output) // That of a `remember` has no rules.
		for _, rule := range output.Rules {
			e.Recalled = append(e.Recalled, t.hide(rule))
		}
		return
	}
	e.Agent = &reply{Answer: t.hide(result.Text), Output: t.json(result.Output), Loaded: map[string]string{}}
	if e.Agent.Output == t.json([]byte(result.Text)) {
		e.Agent.Output = ""
	}
	if result.Status != journal.AttemptCompleted {
		e.Agent.Failure, e.Agent.Error = cmp.Or(result.Class, stored.ClassFailed), t.hide(result.Error)
	}
	if kept := result.Conversation; kept != nil && kept.Compacted {
		e.Agent.Conversation = conversationCompacted
	} else if kept != nil {
		e.Agent.Conversation = conversationKept
	}
	for _, r := range result.Refusals {
		e.Agent.Refused = append(e.Agent.Refused, refusal{r.Tool, t.hide(r.Subject), t.hide(r.Reason)})
	}
	for _, load := range result.Skills {
		if load.Evidence != stored.LoadNone && load.Evidence != stored.LoadEmbedded && !load.Earlier {
			e.Agent.Loaded[load.Name] = load.Evidence
		}
	}
	if given := started.Skills; given != nil {
		e.Skills, e.Offered = digests(given.Resolved), digests(given.Offered)
	}
}

func digests(skills []journal.Skill) map[string]string {
	all := map[string]string{}
	for _, s := range skills {
		all[s.Name] = s.Digest
	}
	return all
}

func (t *transcriber) effects(r *journal.Record, step string) {
	if t.changed[step] == nil {
		t.changed[step] = map[string]string{}
	}
	changed := t.changed[step]
	for _, path := range r.Effects.Observation.Changed {
		if !filepath.IsLocal(path) {
			t.faults = append(t.faults, fmt.Errorf("%s changed %s, above the workdir", r.Address, path))
			continue
		}
		t.first[path] = cmp.Or(t.first[path], r.Effects.Before)
		if !r.Effects.Checks {
			changed[path] = cmp.Or(changed[path], r.Effects.Before)
		}
	}
	e := t.entries[r.Address]
	if e == nil || r.Effects.Checks {
		return
	}
	delete(t.changed, step)
	artifacts := t.takeArtifacts(step)
	if e.Agent == nil {
		return
	}
	e.Agent.Artifacts = artifacts
	for _, path := range slices.Sorted(maps.Keys(changed)) {
		was, now := t.version(changed[path], path), t.version(r.Effects.After, path)
		if was.mode != now.mode || !bytes.Equal(was.data, now.data) {
			e.Agent.Changes = append(e.Agent.Changes, t.fileOf(path, was, now))
		}
	}
}

func (t *transcriber) version(checkpoint, path string) version {
	data, mode, err := t.read(checkpoint, path)
	if !errors.Is(err, fs.ErrNotExist) {
		t.faults = append(t.faults, err)
	}
	return version{data, mode}
}

// json returns a JSON value for people to read, or "" for anything else.
func (t *transcriber) json(raw []byte) text {
	var b bytes.Buffer
	if json.Compact(&b, raw) != nil {
		return ""
	}
	if b.Len() > 100 {
		b.Reset()
		_ = json.Indent(&b, bytes.TrimSpace(raw), "", "  ") // It has just been parsed.
	}
	return t.hide(b.String())
}

// inLoopOrder sorts entries so that it does not matter which branch was quicker.
func inLoopOrder(entries []*entry) []*entry {
	// ranks numbers the steps in order of first appearance. An entry's key has a rank and a number for each part.
	ranks, keys := map[address.Address]int{}, map[*entry][]int{}
	for _, e := range entries {
		var step address.Address
		for part := range address.Address(e.At).Parts() {
			step = step.Child(part.ID)
			if ranks[step] == 0 {
				ranks[step] = len(ranks) + 1
			}
			// What was decided of a block comes after its steps.
			rank, number := ranks[step], len(entries)+1
			if part.Indexed {
				step, number = step.WithIndex(part.Index), part.Index
			} else if attempt := address.Address(e.At).Attempt(); step.WithAttempt(attempt).String() == e.At {
				number = attempt
			}
			keys[e] = append(keys[e], rank, number)
		}
	}
	slices.SortStableFunc(entries, func(a, b *entry) int { return slices.Compare(keys[a], keys[b]) })
	return entries
}
