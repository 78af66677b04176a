package spec

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/internal/shebang"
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
			return nil, t.from.Pos(0).Faultf("%s is empty, so there is nothing to look for", t)
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func (r *reader) checks(n *document.Node, key string, at site) (checks []*Check) {
	if n == nil {
		return nil
	}
	const example = "write checks such as `- run: make test`, `- assert: EXPRESSION` or `- file: PATH`"
	if n.Kind != yaml.SequenceNode {
		r.Faultf(n, "`%s` must be a list of checks, but is %s", key, document.Describe(n)).Hintf(example)
		return nil
	}
	for _, item := range document.Consume(n) {
		if item.Kind != yaml.MappingNode {
			r.Faultf(item, "a check must be a map of keys and values, but is %s", document.Describe(item)).
				Hintf(example)
		} else if !r.Full() {
			checks = append(checks, r.check(item, at))
		}
	}
	return checks
}

func (r *reader) check(n *document.Node, at site) *Check {
	before := r.Failures
	r.Only(n, "a check", words(checkKinds+" label "+fileKeys))
	c := &Check{Pos: r.Doc.Pos(n)}
	kind := r.exactlyOne(n, checkKinds, "a check", `put "- " before the second to make it a check of its own`)
	value := get(n, kind)
	switch kind {
	case "run":
		c.Run = r.command(value, at)
		c.Label = c.Run.String()
	case "assert":
		c.Assert, c.Label = r.expr(value, kind, condition, at), value.Value
	case "check":
		c.Func, c.Label = r.fixed(value, kind), value.Value
	case "file":
		c.Path, c.Label = r.filled(value, kind, at), "file "+value.Value
		r.fileCheck(n, c, at)
	default:
		if r.Failures == before {
			r.Faultf(n, "the check does not say what to check").Hintf("give it one of run, assert, file, check")
		}
		return c
	}
	for key := range pairs(n) {
		if kind != "file" && has(fileKeys, key.Value) {
			r.Faultf(key, "`%s` applies only to a `file` check", key.Value).
				Hintf("to test a step's answer, use `assert`, as in `steps.ID.text contains \"done\"`")
		}
	}
	c.Label = document.Clip(strings.Join(strings.Fields(c.Label), " "), 100)
	if label := r.fixed(get(n, "label"), "label"); label != "" {
		c.Label = strings.TrimSpace(label)
	}
	return c
}

func (r *reader) fileCheck(n *document.Node, c *Check, at site) {
	texts := func(key string) (templates []*Template, written []string) {
		for _, item := range r.List(get(n, key), key) {
			if t := r.filled(item, key, at); t != nil {
				templates, written = append(templates, t), append(written, t.Preview(Env{}))
			}
		}
		return templates, written
	}
	c.contains, c.File.Contains = texts("contains")
	c.headings, c.File.Headings = texts("headings")
	for _, item := range r.List(get(n, "matches"), "matches") {
		text := r.fixed(item, "matches")
		if _, err := regexp.Compile(text); err != nil {
			r.Faultf(item, "`matches`: %v", err).Hintf("the syntax is RE2, which has no look-around or back-references")
		} else if pattern, err := regexp.Compile("(?m)" + text); err == nil {
			c.File.Matches = append(c.File.Matches, pattern)
		}
	}
	c.File.MaxLines = r.Count(get(n, "maxLines"), "maxLines")
	c.File.Schema, _ = r.schema(get(n, "schema"), "schema", false)
}

// String gives the command as it was written, for people to read.
func (r *Run) String() string {
	var text strings.Builder
	text.WriteString(r.Shell)
	for _, arg := range r.Argv {
		text.WriteString(" " + arg.String())
	}
	return strings.TrimSpace(text.String())
}

// Interpreter returns the program, with its options, that a first line such as #!/bin/bash names for Shell.
func (r *Run) Interpreter() []string {
	if !r.honoursShebang {
		return nil
	}
	return shebang.Interpreter(r.Shell)
}

func (r *reader) command(n *document.Node, at site) *Run {
	run := &Run{Pos: r.Doc.Pos(n)}
	if n.Kind == yaml.SequenceNode {
		switch {
		case len(n.Content) == 0:
			r.Faultf(n, "`run` is an empty list").Hintf("name a program and its arguments")
		case strings.HasPrefix(n.Content[0].Value, "-"):
			r.Faultf(n, "`run` is a list, so %q would be the program's name", n.Content[0].Value).
				Hintf("put a shell test in quotes: %s", document.Quote("[ "+n.Content[0].Value+" ]"))
		case n.Content[0].Kind == yaml.ScalarNode && n.Content[0].Value == "" && !document.IsNull(n.Content[0]):
			r.Faultf(n.Content[0], "the program's name is empty")
		}
		run.Argv = slices.Grow(run.Argv, len(n.Content))
		for _, item := range document.Consume(n) {
			if arg := r.template(item, "run", at); arg != nil {
				run.Argv = append(run.Argv, arg)
			}
		}
		return run
	}
	shell, from := r.Text(n, "run"), r.Passage(n)
	if i := strings.Index(strings.ReplaceAll(shell, "$${{", "    "), "${{"); i >= 0 && !r.Full() {
		written := "${{ ... }}"
		if end := closingBraces(shell, i+3); end >= 0 {
			written = shell[i : end+2]
		}
		r.Fail(from.Pos(i).Faultf("shell text cannot hold ${{ }}, since a value pasted into it could run as a command").
			Hintf("pass it through `env`, as in `env: {VALUE: %s}`, and write \"$VALUE\"; "+
				"or make `run` a list of arguments", document.Quote(written)))
	} else if comment := r.Comment(from); comment != "" && r.vetting() && insideQuotes(shell) {
		r.Fail(from.CutShort(comment))
	}
	run.Shell = strings.ReplaceAll(shell, "$${{", "${{")
	run.honoursShebang = r.bundle.Language.Has(language.Shebang)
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
