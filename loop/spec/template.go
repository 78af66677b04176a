package spec

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/internal/source"
)

// Template is text that may hold ${{ expressions }}. What they give is never expanded again.
// Its errors are *source.Fault.
type Template struct {
	from document.Passage
	// parts is nil for a text with no ${{ in it.
	parts []part
	local bool // it is a folder that must be inside the workdir
}

// part is literal text, or an expression with the text that it was written as.
type part struct {
	text string
	expr *Expr
}

// String returns the template as it was written.
func (t *Template) String() string { return t.from.Text() }

// Static reports whether the template holds no expression.
func (t *Template) Static() bool { return !t.hasExpr(func(*Expr) bool { return true }) }

// UsesHint reports whether the template reads `hint`.
func (t *Template) UsesHint() bool {
	return t.hasExpr(func(e *Expr) bool { return e.readsVariable("hint") })
}

func (t *Template) hasExpr(matches func(*Expr) bool) bool {
	return slices.ContainsFunc(t.parts, func(p part) bool { return p.expr != nil && matches(p.expr) })
}

// Render fills in the expressions. Lists and objects become JSON.
func (t *Template) Render(env Env) (string, error) {
	text, err := t.join(func(p part) (string, error) { return p.expr.Text(env) })
	if err == nil && t.local && text != "" && !filepath.IsLocal(text) {
		return "", t.outside(text)
	}
	return text, err
}

// Preview fills in the expressions that need only the input, and leaves the others as written.
func (t *Template) Preview(env Env) string {
	text, _ := t.join(func(p part) (string, error) {
		if e := p.expr; e.sound && (e.readsOnly() || env.Input != nil && e.readsOnly("input")) {
			if text, err := e.Text(env); err == nil {
				return text, nil
			}
		}
		return p.text, nil
	})
	return text
}

// Globs renders one entry of `writes`. A value stands for itself and is never a pattern.
// One whole expression may give a list, and so several globs.
func (t *Template) Globs(env Env) ([]string, error) {
	e, negation := t.wholeGlob()
	globs, err := t.paths(env, e, "`writes` needs a path", scope.Literal)
	if err != nil {
		return nil, err
	}
	for i := range globs {
		globs[i] = negation + globs[i]
	}
	for _, glob := range globs {
		if err := scope.Check(glob); err != nil {
			return nil, t.from.Pos(0).Faultf("`writes`: %v", err)
		}
	}
	return globs, nil
}

// paths renders a path or, if whole is set and gives a list, one for each element. Each value passes through
// escape. need begins the fault of a value that cannot be part of a path.
func (t *Template) paths(env Env, whole *Expr, need string, escape func(string) string) ([]string, error) {
	show := func(e *Expr, value any) (string, error) {
		switch value.(type) {
		case []any, map[string]any, nil, bool:
		default:
			if text, err := e.format(value); text != "" || err != nil {
				return escape(text), err
			}
		}
		// Left empty, "src/${{ x }}" would cover all of src.
		return "", e.pos(0).Faultf("%s from %s, but got %s", need, e, shown(value))
	}
	if whole == nil {
		path, err := t.join(func(p part) (string, error) {
			value, err := p.expr.eval(env)
			if err != nil {
				return "", err
			}
			return show(p.expr, plain(value))
		})
		return []string{path}, err
	}
	value, err := whole.eval(env)
	if err != nil {
		return nil, err
	}
	values, isList := plain(value).([]any)
	if !isList {
		values = []any{plain(value)}
	}
	var paths []string
	for _, value := range values {
		path, err := show(whole, value)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func (t *Template) wholeGlob() (e *Expr, negation string) {
	if len(t.parts) == 2 && t.parts[0].text == "!" && t.parts[1].expr != nil {
		return t.parts[1].expr, "!"
	}
	return t.whole(), ""
}

// whole returns the expression that is all of the template, if one is. A block scalar's last newline does not count.
func (t *Template) whole() *Expr {
	if len(t.parts) == 1 || len(t.parts) == 2 && t.parts[1].text == "\n" {
		return t.parts[0].expr
	}
	return nil
}

// sample renders with a harmless name for each expression, so that the text around them can be checked.
func (t *Template) sample() string {
	text, _ := t.join(func(part) (string, error) { return "x", nil })
	return text
}

func (t *Template) join(fill func(part) (string, error)) (string, error) {
	if t.parts == nil {
		return t.String(), nil
	}
	var b strings.Builder
	for _, p := range t.parts {
		text := p.text
		if p.expr != nil {
			var err error
			if text, err = fill(p); err != nil {
				return "", err
			}
		}
		b.WriteString(text)
	}
	return b.String(), nil
}

func (t *Template) outside(folder string) *source.Fault {
	return t.from.Pos(0).
		Faultf("`cwd` must be a folder inside the workdir, but is %q", folder).
		Hintf("give a relative path that does not leave it through ..")
}

func (r *reader) template(n *document.Node, key string, at site) *Template {
	if !r.IsText(n, key) {
		return nil
	}
	from := r.Passage(n)
	if comment := r.Comment(from); comment != "" && r.vetting() && !r.Full() {
		// "Fix issue #12" and "#${{ input.n }}" are not meant as comments.
		after := strings.TrimSpace(comment)[1:]
		open := strings.LastIndex(n.Value, "${{")
		if strings.IndexAny(after, "0123456789$") == 0 ||
			open >= 0 && closingBraces(n.Value, open+3) < 0 && strings.Contains(after, "}}") {
			r.Fail(from.CutShort(comment))
			return nil
		}
	}
	return r.parseTemplate(from, at)
}

// filled reads a template that may not be blank.
func (r *reader) filled(n *document.Node, key string, at site) *Template {
	if r.Text(n, key) == "" {
		return nil
	}
	return r.template(n, key, at)
}

func (r *reader) parseTemplate(from document.Passage, at site) *Template {
	t, text := &Template{from: from}, from.Text()
	if !strings.Contains(text, "${{") {
		return t
	}
	t.parts = []part{}
	literal := func(text string) {
		if text != "" {
			t.parts = append(t.parts, part{text: text})
		}
	}
	for done := 0; !r.Full(); {
		i := strings.Index(text[done:], "${{")
		if i < 0 {
			literal(text[done:])
			break
		}
		open := done + i
		if i > 0 && text[open-1] == '$' {
			literal(text[done:open] + "{{")
			done = open + 3
			continue
		}
		literal(text[done:open])
		end := closingBraces(text, open+3)
		if end < 0 {
			r.Fail(from.Pos(open).Faultf("this ${{ is never closed").
				Hintf("end it with }}, closing any quote inside it first; write $${{ for the characters themselves"))
			return nil
		}
		if strings.TrimSpace(text[open+3:end]) == "" {
			r.Fail(from.Pos(open).Faultf("${{ }} holds no expression").
				Hintf("write $${{ for the characters themselves"))
			return nil
		}
		done = end + 2
		t.parts = append(t.parts, part{text[open:done], r.newExpr(from, open+3, end, anything, at)})
	}
	return t
}

// closingBraces finds the }} that ends an expression, past its strings and its own braces, or returns -1.
func closingBraces(text string, from int) int {
	depth := 0
	var quote byte
	for i := from; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && quote != '`' && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case strings.HasPrefix(text[i:], "}}"):
			return i
		}
	}
	return -1
}
