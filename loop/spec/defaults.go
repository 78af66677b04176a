package spec

import (
	"slices"

	"github.com/vernier-loops/vernier/internal/document"
)

// readDefaults reads the loop's `defaults`. Their values are checked in each step that takes them.
func (r *reader) readDefaults(n *document.Node) {
	if r.IsMap(n, "`defaults`") {
		r.Only(n, "`defaults`", words(defaultKeys))
		r.stepDefaults, r.defaultsTaken = n, map[string]bool{}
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
	noTools := reads != nil && reads.Value == "false"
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
