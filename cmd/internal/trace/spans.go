package trace

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/journal"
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
}

// spans folds records into spans. Each driver of a run has a span: the first is
// the root, and those of resumes are its children. A step that outlives its
// driver ends with it, and has a new span under the next. Every id derives from
// the journal, so that no process needs to hand one on.
type spans struct {
	meta    *journal.Meta
	traceID []byte
	root    []byte
	// driver is the seq of the record with which the current driver began.
	driver int
	// open is by address. The driver's own is "".
	open map[string]*span
	// blocks holds the addresses of those that have started and not ended, under any driver.
	blocks map[string]bool
	last   time.Time
	// ended collects the spans that are over.
	ended []message
}

func (f *spans) add(r *journal.Record) {
	if r.Meta != nil {
		sum := sha256.Sum256([]byte(r.Meta.RunID))
		f.meta, f.traceID, f.open, f.blocks = r.Meta, sum[:16], map[string]*span{}, map[string]bool{}
	}
	if f.meta == nil {
		return
	}
	if r.Block != nil {
		f.blocks[r.Address] = true
	} else if r.Ended != nil {
		delete(f.blocks, r.Address)
	}
	if r.Reused {
		return
	}
	switch {
	case r.Meta != nil, r.Resumed != nil:
		f.leave("its driver died")
		f.begin(r)
	case f.open[""] == nil:
	case r.Outcome != nil:
		run := f.open[""]
		run.attributes.text("vernier.run.status", string(r.Outcome.Status))
		if run.ok = r.Outcome.Status == journal.Done; r.Outcome.Status == journal.Stopped {
			run.failure = "stopped"
		}
		f.last = r.At
		f.leave("")
	case r.Address != "" && r.Merge == nil:
		f.work(r)
	}
	f.last = r.At
}

func (f *spans) start(address, name string, parent []byte, at time.Time) *span {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", f.meta.RunID, f.driver, address))
	s := &span{id: sum[:8], parent: parent, name: name, start: at}
	s.attributes.text("vernier.run.id", f.meta.RunID)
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

func (f *spans) begin(r *journal.Record) {
	name := "run "
	if f.driver = r.Seq; r.Resumed != nil {
		name = "resume "
	}
	s := f.start("", name+f.meta.LoopID, f.root, r.At)
	if f.root == nil {
		f.root = s.id
	}
	s.attributes.text("vernier.loop.id", f.meta.LoopID)
	s.attributes.text("vernier.loop.version", f.meta.LoopVersion)
	if f.meta.Parent != nil {
		s.attributes.text("vernier.run.parent", f.meta.Parent.RunID)
	}
	if f.meta.Trial != nil {
		s.attributes.text("vernier.eval.id", f.meta.Trial.EvalID)
		s.attributes.text("vernier.eval.variant", f.meta.Trial.Variant)
	}
}

// leave ends all that is open, as a driver is gone.
func (f *spans) leave(failure string) {
	for _, address := range slices.Sorted(maps.Keys(f.open)) {
		s := f.open[address]
		s.failure = cmp.Or(s.failure, failure)
		f.end(address, f.last)
	}
}

// step returns the span of a step, block, pass or item, and opens it and those around it if need be.
func (f *spans) step(address string, at time.Time) *span {
	if s := f.open[address]; s != nil {
		return s
	}
	slash := strings.LastIndex(address, "/")
	id, _, indexed := strings.Cut(address[slash+1:], "[")
	around, name := address[:max(slash, 0)], "step "+id
	if indexed {
		around, name = address[:slash+1]+id, "step "+id+"[]"
	}
	return f.start(address, name, f.step(around, at).id, at)
}

func (f *spans) work(r *journal.Record) {
	address, _, isAttempt := strings.Cut(r.Address, "#")
	step := f.step(address, r.At)
	s := step
	if isAttempt && (r.Started != nil || r.Result != nil) && f.open[r.Address] == nil {
		s = f.start(r.Address, "attempt "+r.StepID, step.id, r.At)
		s.attributes.text("vernier.step.id", r.StepID)
		s.attributes.number("vernier.attempt", r.Attempt)
		s.attributes.number("vernier.iteration", r.Iteration)
	} else if attempt := f.open[r.Address]; attempt != nil {
		s = attempt
	}
	switch {
	case r.Started != nil:
		s.started(r.Started)
	case r.Result != nil:
		s.resulted(r.Result)
	case r.Effects != nil && !r.Effects.Checks && s != step:
		s.attributes.number("vernier.files.changed", len(r.Effects.Observation.Changed))
	case r.Contract != nil && s != step:
		s.attributes.number("vernier.checks.total", len(r.Contract.Checks))
		s.attributes.number("vernier.checks.failed",
			len(slices.DeleteFunc(slices.Clone(r.Contract.Checks), func(c journal.Check) bool { return c.Passed })))
	case r.SkillEvent != nil && len(s.events) < maxEvents:
		var a attributes
		a.text("vernier.skill.name", r.SkillEvent.Skill)
		a.text("gen_ai.tool.name", r.SkillEvent.Tool)
		s.events = append(s.events, encodeEvent("skill."+r.SkillEvent.Event, r.At, a))
	case r.Skipped != nil:
		step.attributes.text("vernier.decision", "skipped")
		f.end(address, r.At)
	case r.Block != nil:
		step.attributes.text("vernier.block.kind", r.Block.Kind)
	case r.Ended != nil:
		if step.ok = r.Ended.OK; !step.ok {
			step.failure = "failed"
		}
		f.endPass(address, r)
		f.end(address, r.At)
	case r.Decision != nil:
		f.decided(step, s, address, r)
	}
}

func (f *spans) endPass(block string, r *journal.Record) {
	f.end(fmt.Sprintf("%s[%d]", block, r.Iteration), r.At)
}

func (f *spans) decided(step, s *span, address string, r *journal.Record) {
	d := r.Decision
	if s != step {
		s.attributes.text("vernier.decision", string(d.Kind))
		s.attributes.text("error.type", string(d.Cause))
		s.ok, s.failure = d.Cause == "", string(d.Cause)
		f.end(r.Address, r.At)
	}
	switch {
	case f.blocks[address]:
		f.endPass(address, r)
	case d.Kind == journal.Continue || d.Kind == journal.Stop:
		step.ok, step.failure = d.Cause == "", string(d.Cause)
		f.end(address, r.At)
	case d.Kind == journal.Escalate:
		step.failure = string(d.Cause)
	}
}

func (s *span) started(r *journal.Started) {
	s.attributes.text("vernier.executor", r.ExecutorID)
	if r.ExecutorID != journal.ScriptExecutor && r.ExecutorID != journal.MemoryExecutor {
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
	if r.Usage.CostUSD != nil {
		s.attributes.float("vernier.usage.cost_usd", *r.Usage.CostUSD)
	}
	var loaded, evidence []string
	for _, load := range r.Skills {
		if load.Evidence != "none" {
			loaded, evidence = append(loaded, load.Name), append(evidence, load.Evidence)
		}
	}
	s.attributes.list("vernier.skills.loaded", loaded)
	s.attributes.list("vernier.skills.evidence", evidence)
}
