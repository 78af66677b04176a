package spec

import (
	"maps"

	"github.com/expr-lang/expr/checker/nature"
)

// natureOf is the type of steps.<id>. The `item` of an each has no type until its `in` is checked.
func (r *reader) natureOf(p *placement) nature.Nature {
	if p.settled {
		return *p.typ
	}
	kind := p.step.Kind
	f := r.stepFields(stepType{hasText: !kind.isBlock() && kind != Uses, output: p.output})
	entry := fields{}
	p.settled = p.step.In == nil || !p.step.In.unchecked
	for _, member := range p.members {
		entry[member.step.ID] = r.natureOf(member)
		p.settled = p.settled && member.settled
	}
	switch kind {
	case Each:
		entry["item"], entry["ok"], entry["error"] = p.item(), boolean(), text()
		f = maps.Clone(f)
		f["items"] = listOf(*object(entry))
	case Repeat:
		f = maps.Clone(f)
		f["passes"] = listOf(*object(entry))
	}
	p.typ = object(f)
	p.typ.Strict = kind != "" // a step of no kind has its fault already
	return *p.typ
}

// stepType is all by which the fields of two steps differ, but for `items` and `passes`.
type stepType struct {
	hasText bool
	output  *nature.Nature
}

// stepFields returns fields that all steps of one type share, so the caller must not change them.
func (r *reader) stepFields(t stepType) fields {
	if f, ok := r.stepTypes[t]; ok {
		return f
	}
	f := fields{"ok": boolean(), "error": text(), "skipped": boolean(), "changed": listOf(text()), "diff": text()}
	if t.hasText {
		f["text"], f["truncated"], f["exitCode"], f["log"] = text(), boolean(), integer(), text()
	}
	if t.output != nil {
		f["output"] = *t.output
	}
	f["changedInPass"] = f["changed"]
	r.stepTypes[t] = f
	return f
}

func (p *placement) item() nature.Nature {
	if p.step.In == nil {
		return unknown()
	}
	return elementOf(p.step.In.nature)
}
