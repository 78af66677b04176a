package spec

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/contract"
)

// Expect returns File with the expressions in its texts and headings filled in.
func (c *Check) Expect(env Env) (contract.File, error) {
	f := c.File
	var err error
	if f.Contains, err = renderAll(c.contains, env); err != nil {
		return f, err
	}
	f.Headings, err = renderAll(c.headings, env)
	return f, err
}

func renderAll(templates []*Template, env Env) (texts []string, err error) {
	for _, t := range templates {
		text, err := t.Render(env)
		if err != nil {
			return nil, err
		}
		if text == "" {
			return nil, t.from.pos(0).Faultf("%s is empty, so there is nothing to look for", t)
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func (r *reader) checks(n *yaml.Node, key string, at site) (checks []*Check) {
	if n == nil {
		return nil
	}
	const example = "write checks such as `- run: make test`, `- assert: EXPRESSION` or `- file: PATH`"
	if n.Kind != yaml.SequenceNode {
		r.faultf(n, "`%s` must be a list of checks, but is %s", key, describe(n)).Hintf(example)
		return nil
	}
	for _, item := range n.Content {
		if item.Kind != yaml.MappingNode {
			r.faultf(item, "a check must be a map of keys and values, but is %s", describe(item)).Hintf(example)
		} else if !r.full() {
			checks = append(checks, r.check(item, at))
		}
	}
	return checks
}

func (r *reader) check(n *yaml.Node, at site) *Check {
	before := r.failures
	r.only(n, "a check", words(checkKinds+" label "+fileKeys))
	c := &Check{Pos: r.doc.pos(n)}
	kind := r.exactlyOne(n, checkKinds, "a check", `put "- " before the second to make it a check of its own`)
	value := get(n, kind)
	switch kind {
	case "run":
		if c.Run = r.command(value, at); c.Run != nil {
			c.Label = c.Run.String()
		}
	case "assert":
		c.Assert, c.Label = r.expr(value, kind, condition, at), value.Value
	case "check":
		c.Func, c.Label = r.fixed(value, kind), value.Value
	case "file":
		c.Path, c.Label = r.filled(value, kind, at), "file "+value.Value
		r.fileCheck(n, c, at)
	default:
		if r.failures == before {
			r.faultf(n, "the check does not say what to check").Hintf("give it one of run, assert, file, check")
		}
		return c
	}
	for key := range pairs(n) {
		if kind != "file" && has(fileKeys, key.Value) {
			r.faultf(
				key, "`%s` applies only to a `file` check", key.Value,
			).Hintf(
				"to test a step's answer, use `assert`, as in `steps.ID.text contains \"done\"`",
			)
		}
	}
	c.Label = clip(strings.Join(strings.Fields(c.Label), " "), 100)
	if label := r.fixed(get(n, "label"), "label"); label != "" {
		c.Label = strings.TrimSpace(label)
	}
	return c
}

func (r *reader) fileCheck(n *yaml.Node, c *Check, at site) {
	texts := func(key string) (templates []*Template, written []string) {
		for _, item := range r.list(get(n, key), key) {
			if t := r.filled(item, key, at); t != nil {
				templates, written = append(templates, t), append(written, t.Preview(Env{}))
			}
		}
		return templates, written
	}
	c.contains, c.File.Contains = texts("contains")
	c.headings, c.File.Headings = texts("headings")
	for _, item := range r.list(get(n, "matches"), "matches") {
		text := r.fixed(item, "matches")
		if _, err := regexp.Compile(text); err != nil {
			r.faultf(item, "`matches`: %v", err).Hintf("the syntax is RE2, which has no look-around or back-references")
		} else if pattern, err := regexp.Compile("(?m)" + text); err == nil {
			c.File.Matches = append(c.File.Matches, pattern)
		}
	}
	c.File.MaxLines = r.count(get(n, "maxLines"), "maxLines")
	c.File.Schema, _ = r.schema(get(n, "schema"), "schema", false)
}

// String gives the command as it was written, for people to read.
func (r *Run) String() string {
	args := []string{r.Shell}
	for _, arg := range r.Argv {
		args = append(args, arg.String())
	}
	return strings.TrimSpace(strings.Join(args, " "))
}

func (r *reader) command(n *yaml.Node, at site) *Run {
	run := &Run{Pos: r.doc.pos(n)}
	if n.Kind == yaml.SequenceNode {
		switch {
		case len(n.Content) == 0:
			r.faultf(n, "`run` is an empty list").Hintf("name a program and its arguments")
		case strings.HasPrefix(n.Content[0].Value, "-"):
			r.faultf(
				n, "`run` is a list, so %q would be the program's name", n.Content[0].Value,
			).Hintf(
				"put a shell test in quotes: %s",
				quote("[ "+n.Content[0].Value+" ]"),
			)
		case n.Content[0].Kind == yaml.ScalarNode && n.Content[0].Value == "" && !isNull(n.Content[0]):
			r.faultf(n.Content[0], "the program's name is empty")
		}
		for _, item := range n.Content {
			if arg := r.template(item, "run", at); arg != nil {
				run.Argv = append(run.Argv, arg)
			}
		}
		return run
	}
	shell, from := r.text(n, "run"), passage{r.doc, n}
	if i := strings.Index(strings.ReplaceAll(shell, "$${{", "    "), "${{"); i >= 0 && !r.full() {
		written := "${{ ... }}"
		if end := closingBraces(shell, i+3); end >= 0 {
			written = shell[i : end+2]
		}
		r.fail(from.pos(i).Faultf("shell text cannot hold ${{ }}, since a value pasted into it could run as a command").
			Hintf(
				"pass it through `env`, as in `env: {VALUE: %s}`, and write \"$VALUE\"; or make `run` a list of arguments",
				quote(written),
			))
	} else if comment := from.comment(&r.cursor); comment != "" && insideQuotes(shell) {
		r.fail(from.cut(comment))
	}
	run.Shell = strings.ReplaceAll(shell, "$${{", "${{")
	return run
}

// insideQuotes reports whether shell text ends in the middle of a quoted word.
func insideQuotes(shell string) bool {
	var open byte
	for i := 0; i < len(shell); i++ {
		switch c := shell[i]; {
		case c == '\\' && open != '\'':
			i++
		case c == open:
			open = 0
		case open == 0 && (c == '"' || c == '\''):
			open = c
		}
	}
	return open != 0
}
