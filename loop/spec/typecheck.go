package spec

import (
	"errors"
	"reflect"
	"strings"
	"unicode"

	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/internal/source"
)

const (
	maxExpr = 16 << 10
	// variables are the names that `let` cannot take. `previous` is not among them, as released loops may declare it.
	variables = "input steps run attempt iteration hint item index"
)

// result is what an expression must give.
type result int

const (
	anything result = iota
	condition
	collection
)

// expr reads a bare expression.
func (r *reader) expr(n *document.Node, key string, want result, at site) *Expr {
	code := strings.TrimSpace(r.Text(n, key))
	if code == "" {
		return nil
	}
	if inner, ok := strings.CutPrefix(code, "${{"); ok {
		f := r.Faultf(n, "`%s` holds a bare expression, without ${{ }}", key)
		if closingBraces(inner, 0) == len(inner)-2 && len(inner) >= 2 {
			f.Hintf("write %s: %s", key, document.Quote(strings.TrimSpace(inner[:len(inner)-2])))
		}
		return nil
	}
	return r.newExpr(r.Passage(n), 0, len(n.Value), want, at)
}

// newExpr returns the expression between two offsets of a passage. It is checked once all steps are known.
func (r *reader) newExpr(from document.Passage, start, end int, want result, at site) *Expr {
	code := strings.TrimLeftFunc(from.Text()[start:end], unicode.IsSpace)
	e := &Expr{code: strings.TrimSpace(code), from: from, offset: end - len(code), unchecked: true}
	e.limited = r.bundle.Language.Has(language.LimitedWork)
	if r.inDefault != nil {
		r.inDefault.exprs = append(r.inDefault.exprs, wantedExpr{e, want})
	}
	r.later = append(r.later, func() { r.checkExpr(e, want, at) })
	return e
}

func (r *reader) checkExpr(e *Expr, want result, at site) {
	faults := r.typecheck(e, want, at)
	e.unchecked, e.sound = false, len(faults) == 0
	if e.sound {
		return
	}
	if hyphen := r.hyphenFault(e); hyphen != nil {
		faults = []*source.Fault{hyphen}
	}
	r.Fail(faults...)
}

func (r *reader) typecheck(e *Expr, want result, at site) []*source.Fault {
	one := func(f *source.Fault) []*source.Fault { return []*source.Fault{f} }
	if len(e.code) > maxExpr {
		return one(e.pos(0).
			Faultf("the expression has %d bytes, over the limit of %s", len(e.code), source.Size(maxExpr)))
	}
	if r.config == nil {
		r.config = conf.CreateNew()
		r.config.Strict = true
	}
	r.config.Env = *object(nil)
	tree, err := parser.ParseWithConfig(e.code, r.config)
	if err != nil {
		return one(r.syntaxFault(e, err))
	}
	o := outline(&tree.Node)
	env, faults := r.resolve(e, o, at)
	if len(faults) > 0 {
		return faults
	}
	r.config.Env = *object(env)
	_, err = checker.Check(tree, r.config)
	if faults := unknownFields(e, o); len(faults) > 0 {
		return faults
	}
	if err != nil {
		return one(e.fault(err))
	}
	if faults := impossibleValues(e, o); len(faults) > 0 && r.vetting() {
		return faults
	}
	got := *tree.Node.Nature()
	switch {
	case got.Kind == reflect.Func:
		return one(e.pos(0).Faultf("%s is a function", document.Clip(e.code, 60)).Hintf("call it with ( )"))
	case want == condition && !isUnknown(got) && got.Kind != reflect.Bool:
		return one(e.pos(0).
			Faultf("a condition must be true or false, but this is %s", typeName(got)).
			Hintf(`compare it, as in x != "" or len(x) > 0`))
	case want == collection && !isUnknown(got) && got.Kind != reflect.Slice:
		return one(e.pos(0).
			Faultf("`in` must be a list, but this is %s", typeName(got)).
			Hintf(`filter(split(text, "\n"), # != "") makes a list of lines, and keys(object) a list of names`))
	}
	e.nature = got
	e.noteReads(o)
	e.notePassesRead()
	return nil
}

func (r *reader) syntaxFault(e *Expr, err error) *source.Fault {
	if comment := r.Comment(e.from); comment != "" && e.offset+len(e.code) == len(e.from.Text()) {
		if _, err := parser.ParseWithConfig(e.code+comment, r.config); err == nil {
			return e.from.CutShort(comment)
		}
	}
	f := e.fault(err)
	var located *file.Error
	switch {
	case strings.Contains(e.code, "${{"):
		return f.Hintf("an expression cannot hold ${{ }}; join text with +")
	case errors.As(err, &located) && strings.HasPrefix(e.rest(located.From), "="):
		return f.Hintf("compare with ==")
	case !strings.ContainsAny(e.code, `.("'`) && strings.Contains(e.code, " "):
		return f.Hintf("this is an expression; text needs quotes of its own, as in '\"%s\"'", document.Clip(e.code, 60))
	}
	return f
}
