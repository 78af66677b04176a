package spec

import (
	"cmp"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
)

func defaultID(file string) string {
	id, _, _ := strings.Cut(file, ".")
	return id
}

func (r *reader) header(n *yaml.Node) Header {
	h := Header{
		ID:      cmp.Or(r.text(get(n, "id"), "id"), defaultID(path.Base(r.name))),
		Version: r.text(get(n, "version"), "version"),
		Summary: strings.TrimSpace(r.text(get(n, "summary"), "summary")),
		Trust:   r.oneOf(get(n, "trust"), "trust", "active", "draft"),
	}
	if why, id := idFault(h.ID), get(n, "id"); why != "" && id != nil {
		r.faultf(id, "loop id %q %s", clip(h.ID, 60), why)
	} else if why != "" {
		r.fail(
			source.Pos{
				File: r.doc.file,
			}.Faultf(
				"the file's name gives the loop the id %q, but an id %s", h.ID, why,
			).Hintf(
				"add a line such as `id: my-loop`",
			),
		)
	}
	return h
}

func (r *reader) loop(n *yaml.Node) *Loop {
	r.only(n, "the loop", words(loopKeys))
	h := r.header(n)
	l := &Loop{
		ID:      h.ID,
		Version: h.Version,
		Summary: h.Summary,
		Trust:   h.Trust,
		Source:  r.bundle.path(r.name),
		name:    r.name,
		bundle:  r.bundle,
	}
	if r.bundle.Inline && r.name == r.bundle.Main {
		l.Source = r.name
	}
	r.text(get(n, "$schema"), "$schema")
	l.Input, l.input = r.inputSchema(get(n, "input"))
	r.input, r.draft = l.input, l.Trust == "draft"
	if budget := get(n, "budget"); r.isMap(budget, "`budget`") {
		r.only(budget, "`budget`", words(budgetKeys))
		l.Budget = Budget{
			r.number(get(budget, "usd"), "usd", false),
			r.count(get(budget, "tokens"), "tokens"),
			r.duration(get(budget, "time"), "time"),
		}
	}
	if get(n, "steps") == nil {
		r.faultf(n, "the loop has no `steps`").Hintf("the least is `steps: [{id: hello, run: echo hello}]`")
	}
	l.Steps = r.steps(get(n, "steps"), "steps", nil)
	l.Finally = r.steps(get(n, "finally"), "finally", nil)
	l.Returns = r.value(get(n, "returns"), "returns", unknown(), r.site(nil, outside))
	for _, check := range r.later {
		if !r.full() {
			check()
		}
	}
	if l.Returns != nil {
		l.returns = l.Returns.nature()
	}
	l.size, l.depth = r.size, r.depth
	return l
}
