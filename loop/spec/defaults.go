package spec

import (
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/document"
)

// readDefaults reads the loop's `defaults`. Their values are checked in each step that takes them.
func (r *reader) readDefaults(n *document.Node) {
	if r.IsMap(n, "`defaults`") {
		r.Only(n, "`defaults`", words(defaultKeys))
		document.Share(n)
		r.stepDefaults, r.defaultsTaken, r.sharedDefaults = n, map[string]bool{}, map[defaultUse]*sharedDefault{}
	}
}

// withDefaults returns an agent or command step with each default that it can take and does not set.
func (r *reader) withDefaults(n *document.Node, kind Kind) *document.Node {
	if r.stepDefaults == nil || kind != Agent && kind != Command {
		return n
	}
	filled := *n
	filled.Content = slices.Clone(n.Content)
	reads := get(n, "reads")
	noTools := reads != nil && strings.EqualFold(reads.Value, "false")
	for key, value := range pairs(r.stepDefaults) {
		name := key.Value
		takes := has(defaultKeys, name) && has(kind.keys(), name) && (!noTools || !has(toolKeys, name))
		if takes && get(n, name) == nil {
			filled.Content = append(filled.Content, key, value)
			r.defaultsTaken[name] = true
		}
	}
	return &filled
}

// checkUntakenDefaults checks the defaults that no step has taken, as those of an agent step after all others.
func (r *reader) checkUntakenDefaults() {
	if r.stepDefaults == nil || !r.vetting() {
		return
	}
	untaken := mapOf()
	for key, value := range pairs(r.stepDefaults) {
		if has(defaultKeys, key.Value) && !r.defaultsTaken[key.Value] {
			untaken.Content = append(untaken.Content, key, value)
		}
	}
	p := &placement{step: &Step{Kind: Agent}}
	at := r.site(p, beforeStep)
	r.failureKeys(untaken, p.step)
	r.agent(untaken, p.step, at)
	r.work(untaken, p, at)
}

// A sharedDefault is a default as it was read for the first step that took it.
type sharedDefault struct {
	value any
	exprs []wantedExpr
}

type wantedExpr struct {
	expr *Expr
	want result
}

// defaultUse is a key of `defaults`. If its value has expressions, the blocks say what `item` and `previous` mean.
type defaultUse struct {
	key          string
	each, repeat *placement
}

// readKey reads a key of a step. Steps share a default, or a few lines would take memory again for each of them.
// Its expressions are still checked for each step.
func readKey[T any](r *reader, n *document.Node, key string, at site, read func(*document.Node, site) T) T {
	value := get(n, key)
	if value == nil || value != get(r.stepDefaults, key) {
		return read(value, at)
	}
	anywhere, here := defaultUse{key: key}, defaultUse{key, at.nearest(Each), at.nearest(Repeat)}
	d := r.sharedDefaults[here]
	if plain := r.sharedDefaults[anywhere]; plain != nil && len(plain.exprs) == 0 {
		d = plain
	}
	if d == nil {
		d = &sharedDefault{}
		r.inDefault = d
		d.value = read(value, at)
		r.inDefault, r.sharedDefaults[here] = nil, d
		if len(d.exprs) == 0 {
			r.sharedDefaults[anywhere] = d
		}
	} else if len(d.exprs) > 0 {
		r.later = append(r.later, func() {
			for _, w := range d.exprs {
				r.checkExpr(&Expr{code: w.expr.code, from: w.expr.from, offset: w.expr.offset}, w.want, at)
			}
		})
	}
	return d.value.(T)
}
