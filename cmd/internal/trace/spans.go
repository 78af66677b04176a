package trace

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

const maxEvents = 128

// span is an open span. It holds names, numbers and causes, never a prompt, an answer or an error's text.
type span struct {
	id, parent []byte
	name       string
	start      time.Time
	attributes attributes
	events     []message
	ok         bool
	failure    string
	// pass is the address of a `repeat`'s latest pass.
	pass string
}

// spans turns a run's timeline into spans. Each driver of a run has a span: the first is
// the root, and those of resumes are its children. A step that outlives its
// driver ends with it, and has a new span under the next. Every id derives from
// the journal, so that no process needs to hand one on.
type spans struct {
	timeline history.Timeline
	traceID  []byte
	root     []byte
	// driver is the seq of the record with which the current driver began.
	driver int
	// open is by address. The driver's own is "".
	open map[string]*span
	last time.Time
	// ended collects the spans that are over.
	ended []message
}

func (f *spans) add(r *journal.Record) {
	row := f.timeline.Add(r)
	if f.timeline.Meta == nil || r.Reused || !r.Known() {
		return
	}
	switch run := f.open[""]; {
	case r.Meta != nil, r.Resumed != nil:
		f.endAll("vernier ended unexpectedly")
		f.beginDriver(r)
	case run == nil:
	case r.Outcome != nil:
		run.attributes.text("vernier.run.status", string(r.Outcome.Status))
		run.ok = r.Outcome.Status == journal.Done
		if r.Outcome.Status == journal.Stopped {
			run.failure = "stopped"
		}
		f.last = r.At
		f.endAll("")
	case row.Kind != history.KindRun && r.Merge == nil:
		f.work(r, row)
	}
	f.last = r.At
}

func (f *spans) start(address, name string, parent []byte, at time.Time) *span {
	runID := f.timeline.Meta.RunID
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", runID, f.driver, address))
	s := &span{id: sum[:8], parent: parent, name: name, start: at}
	s.attributes.text("vernier.run.id", runID)
	s.attributes.text("vernier.address", address)
	f.open[address] = s
	return s
}

func (f *spans) end(address string, at time.Time) {
	if s := f.open[address]; s != nil {
		f.ended = append(f.ended, s.encode(f.traceID, at))
		delete(f.open, address)
	}
}

func (f *spans) beginDriver(r *journal.Record) {
	meta, name, parent := f.timeline.Meta, "resume ", f.root
	if r.Meta != nil {
		sum := sha256.Sum256([]byte(meta.RunID))
		f.traceID, f.open, name = sum[:16], map[string]*span{}, "run "
		if traceID, parentID, ok := parseTraceParent(meta.TraceParent); ok {
			f.traceID, parent = traceID, parentID
		}
	}
	f.driver = r.Seq
	s := f.start("", name+meta.LoopID, parent, r.At)
	if f.root == nil {
		f.root = s.id
	}
	s.attributes.text("vernier.loop.id", meta.LoopID)
	s.attributes.text("vernier.loop.version", meta.LoopVersion)
	if meta.Parent != nil {
		s.attributes.text("vernier.run.parent", meta.Parent.RunID)
	}
	if meta.Trial != nil {
		s.attributes.text("vernier.eval.id", meta.Trial.EvalID)
		s.attributes.text("vernier.eval.variant", meta.Trial.Variant)
	}
}

// parseTraceParent reads a W3C traceparent: a version, the trace's id, the parent's id and flags, in hex.
func parseTraceParent(text string) (traceID, parentID []byte, ok bool) {
	fields := strings.Split(strings.TrimSpace(text), "-")
	if len(fields) < 4 {
		return nil, nil, false
	}
	id := func(digits string, size int) []byte {
		raw, err := hex.DecodeString(digits)
		if err != nil || len(raw) != size || strings.Trim(digits, "0") == "" {
			return nil
		}
		return raw
	}
	traceID, parentID = id(fields[1], 16), id(fields[2], 8)
	return traceID, parentID, traceID != nil && parentID != nil
}

// endAll ends every open span, as their driver is gone.
func (f *spans) endAll(failure string) {
	for _, address := range slices.Sorted(maps.Keys(f.open)) {
		s := f.open[address]
		s.failure = cmp.Or(s.failure, failure)
		f.end(address, f.last)
	}
}

// step returns the span of a row's step, block, pass or branch, and opens it and those around it if need be.
func (f *spans) step(row *history.Row, at time.Time) *span {
	if s := f.open[row.Step]; s != nil {
		return s
	}
	around, name := f.step(row.Parent, at), "step "+row.Name
	if row.Kind == history.KindPass || row.Kind == history.KindBranch {
		name = "step " + row.Parent.Name + "[]"
	}
	if row.Kind == history.KindPass {
		around.pass = row.Step
	}
	return f.start(row.Step, name, around.id, at)
}

func (f *spans) work(r *journal.Record, row *history.Row) {
	step := f.step(row, r.At)
	if (r.Started != nil || r.Result != nil) && f.open[row.Address] == nil {
		s := f.start(row.Address, "attempt "+r.StepID, step.id, r.At)
		s.attributes.text("vernier.step.id", r.StepID)
		s.attributes.number("vernier.attempt", r.Attempt)
		s.attributes.number("vernier.iteration", r.Iteration)
	}
	if attempt := f.open[row.Address]; attempt != nil && attempt != step {
		attempt.describeAttempt(r, row)
		if r.Decision != nil {
			f.end(row.Address, r.At)
		}
	}
	switch d := r.Decision; {
	case r.Skipped != nil:
		step.attributes.text("vernier.decision", "skipped")
		f.end(row.Step, r.At)
	case r.Block != nil:
		step.attributes.text("vernier.block.kind", r.Block.Kind)
	case r.Ended != nil:
		step.ok = r.Ended.OK
		if !step.ok {
			step.failure = "failed"
		}
		f.endPass(step, r.At)
		f.end(row.Step, r.At)
	case d == nil:
	case row.IsBlock():
		f.endPass(step, r.At)
	case d.Kind == journal.Continue || d.Kind == journal.Stop:
		step.ok, step.failure = d.Cause == "", string(d.Cause)
		f.end(row.Step, r.At)
	case d.Kind == journal.Escalate:
		step.failure = string(d.Cause)
	}
}

func (f *spans) endPass(block *span, at time.Time) {
	if block.pass != "" {
		f.end(block.pass, at)
	}
}

// describeAttempt adds what a record says to the span of its attempt.
func (s *span) describeAttempt(r *journal.Record, row *history.Row) {
	switch {
	case r.Started != nil:
		s.started(r.Started, row.IsAgent())
	case r.Result != nil:
		s.resulted(r.Result)
	case r.Effects != nil && !r.Effects.Checks:
		s.attributes.number("vernier.files.changed", len(r.Effects.Observation.Changed))
	case r.Contract != nil:
		failed := slices.DeleteFunc(slices.Clone(r.Contract.Checks), func(c journal.Check) bool { return c.Passed })
		s.attributes.number("vernier.checks.total", len(r.Contract.Checks))
		s.attributes.number("vernier.checks.failed", len(failed))
	case r.SkillEvent != nil && len(s.events) < maxEvents:
		var a attributes
		a.text("vernier.skill.name", r.SkillEvent.Skill)
		a.text("gen_ai.tool.name", r.SkillEvent.Tool)
		s.events = append(s.events, encodeEvent("skill."+r.SkillEvent.Event, r.At, a))
	case r.Decision != nil:
		s.attributes.text("vernier.decision", string(r.Decision.Kind))
		s.attributes.text("error.type", string(r.Decision.Cause))
		s.ok, s.failure = r.Decision.Cause == "", string(r.Decision.Cause)
	}
}

func (s *span) started(r *journal.Started, isAgent bool) {
	s.attributes.text("vernier.executor", r.ExecutorID)
	s.attributes.text("vernier.fallback_for", r.FallbackFor)
	if isAgent {
		s.attributes.text("gen_ai.operation.name", "invoke_agent")
		s.attributes.text("gen_ai.agent.name", r.ExecutorID)
	}
	if r.Skills == nil {
		return
	}
	var names, digests, offered []string
	for _, skill := range r.Skills.Resolved {
		names, digests = append(names, skill.Name), append(digests, skill.Digest)
	}
	for _, skill := range r.Skills.Offered {
		offered = append(offered, skill.Name)
	}
	s.attributes.list("vernier.skills.bound", names)
	s.attributes.list("vernier.skills.digests", digests)
	s.attributes.list("vernier.skills.offered", offered)
	s.attributes.text("vernier.skills.delivery", r.Skills.Delivery)
	s.attributes.text("vernier.skills.bound_by", r.Skills.BoundBy)
}

func (s *span) resulted(r *journal.Result) {
	if r.Status == journal.AttemptInterrupted {
		s.failure = string(journal.CauseInterrupted)
	}
	if u := r.Usage; u.InputTokens+u.OutputTokens > 0 {
		s.attributes.number("gen_ai.usage.input_tokens", u.InputTokens)
		s.attributes.number("gen_ai.usage.output_tokens", u.OutputTokens)
		s.attributes.number("gen_ai.usage.cache_read.input_tokens", u.CachedTokens)
	}
	s.attributes.text("gen_ai.provider.name", r.Provider)
	s.attributes.text("gen_ai.request.model", r.Model)
	if r.Conversation != nil {
		s.attributes.text("gen_ai.conversation.id", r.Conversation.ID)
	}
	if r.Usage.CostUSD != nil {
		s.attributes.float("vernier.usage.cost_usd", *r.Usage.CostUSD)
	}
	var loaded, evidence []string
	for _, load := range r.Skills {
		if load.Evidence != stored.LoadNone {
			loaded, evidence = append(loaded, load.Name), append(evidence, load.Evidence)
		}
	}
	s.attributes.list("vernier.skills.loaded", loaded)
	s.attributes.list("vernier.skills.evidence", evidence)
}
