package spec

import (
	"cmp"
	"path"
	"strings"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/source"
)

func defaultID(file string) string {
	id, _, _ := strings.Cut(file, ".")
	return id
}

func (r *reader) header(n *document.Node) Header {
	h := Header{
		ID:      cmp.Or(r.Text(get(n, "id"), "id"), defaultID(path.Base(r.name))),
		Version: r.Text(get(n, "version"), "version"),
		Summary: strings.TrimSpace(r.Text(get(n, "summary"), "summary")),
		Trust:   r.OneOf(get(n, "trust"), "trust", "active", "draft"),
	}
	if why, id := idFault(h.ID), get(n, "id"); why != "" && id != nil {
		r.Faultf(id, "loop id %q %s", document.Clip(h.ID, 60), why)
	} else if why != "" {
		r.Fail(source.Pos{File: r.Doc.File}.
			Faultf("the file's name gives the loop the id %q, but an id %s", h.ID, why).
			Hintf("add a line such as `id: my-loop`"))
	}
	return h
}

func (r *reader) loop(n *document.Node) *Loop {
	r.Only(n, "the loop", words(loopKeys))
	h := r.header(n)
	l := &Loop{
		ID:       h.ID,
		Version:  h.Version,
		Summary:  h.Summary,
		Trust:    h.Trust,
		Source:   r.bundle.path(r.name),
		Language: r.bundle.Language,
		name:     r.name,
		bundle:   r.bundle,
	}
	if r.bundle.Inline && r.name == r.bundle.Main {
		l.Source = r.name
	}
	r.Text(get(n, "$schema"), "$schema")
	l.Input, l.input = r.inputSchema(get(n, "input"))
	r.input, r.draft = l.input, l.Trust == "draft"
	l.Branch = r.branch(get(n, "branch"))
	l.Budget = r.budget(get(n, "budget"))
	r.readDefaults(get(n, "defaults"))
	if get(n, "steps") == nil {
		r.Faultf(n, "the loop has no `steps`").Hintf("the least is `steps: [{id: hello, run: echo hello}]`")
	}
	l.Steps = r.steps(get(n, "steps"), "steps", nil)
	l.Finally = r.steps(get(n, "finally"), "finally", nil)
	r.checkUntakenDefaults()
	l.Returns = r.value(get(n, "returns"), "returns", unknown(), r.site(nil, beforeStep))
	l.Commit = r.filled(get(n, "commit"), "commit", r.site(nil, beforeStep))
	for _, check := range r.later {
		if !r.Full() {
			check()
		}
	}
	if l.Returns != nil {
		l.returns = l.Returns.nature()
	}
	l.size, l.depth = r.size, r.depth
	return l
}

func (r *reader) budget(n *document.Node) Budget {
	if !r.IsMap(n, "`budget`") {
		return Budget{}
	}
	r.Only(n, "`budget`", words(budgetKeys))
	return Budget{
		USD:    r.Number(get(n, "usd"), "usd"),
		Tokens: r.Count(get(n, "tokens"), "tokens"),
		Time:   r.Duration(get(n, "time"), "time"),
	}
}
