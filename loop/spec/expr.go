package spec

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/checker/nature"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/source"
)

// Expr is a checked expression. Its errors are *source.Fault.
type Expr struct {
	code string
	// from holds the code, at offset.
	from   document.Passage
	offset int

	// nature is its type, once it is no longer unchecked. sound says that the check found no fault.
	nature           nature.Nature
	unchecked, sound bool
	// limited says that maxElements holds for it.
	limited bool
	// program is kept from the second evaluation on. It is large, and most expressions are evaluated once.
	evaluated atomic.Bool
	program   atomic.Pointer[vm.Program]
	// list stands in for the program where `in` is a YAML list.
	list []any

	// paths has each variable that it reads, followed by the fields that it reads of that by name.
	paths [][]string
	// asked has those of askedOfStep and askedOfRun that it names.
	asked []string
	// reads has the steps that it names, and inItems what it reads inside their items and passes.
	reads   []read
	inItems demand
}

// String returns the expression as it was written.
func (e *Expr) String() string { return e.code }

// Bool evaluates a condition. An optional field that is absent counts as false.
func (e *Expr) Bool(env Env) (bool, error) {
	value, err := e.eval(env)
	result, ok := value.(bool)
	if err == nil && !ok && value != nil {
		err = e.pos(0).Faultf("%s must be true or false, but is %s", document.Clip(e.code, 80), shown(value))
	}
	return result, err
}

// Text evaluates the expression as text. Lists and objects become JSON, and nil becomes "".
func (e *Expr) Text(env Env) (string, error) {
	value, err := e.eval(env)
	if err != nil {
		return "", err
	}
	return e.format(value)
}

// List evaluates the `in` of an each.
func (e *Expr) List(env Env) ([]any, error) {
	value, err := e.eval(env)
	if err != nil {
		return nil, err
	}
	list, ok := plain(value).([]any)
	if !ok {
		return nil, e.pos(0).Faultf("%s must be a list, but is %s", document.Clip(e.code, 80), shown(value))
	}
	return list, nil
}

// Explain gives the values that the expression reads, such as `steps.a.output.n is 3`.
func (e *Expr) Explain(env Env) string {
	vars, seen := e.variables(env), map[string]bool{}
	var said []string
	for _, path := range e.paths {
		name, value := path[0], vars[path[0]]
		for _, field := range path[1:] {
			object, _ := value.(map[string]any)
			name, value = access(name, field), object[field]
		}
		if !seen[name] {
			seen[name], said = true, append(said, name+" is "+shown(value))
		}
	}
	return strings.Join(said, ", ")
}

func (e *Expr) eval(env Env) (any, error) {
	if e.list != nil {
		return e.list, nil
	}
	program, err := e.compiled()
	if err != nil {
		return nil, e.fault(err)
	}
	vars := e.variables(env)
	vars[effortVariable] = &effort{limited: e.limited, timeout: env.Timeout, stop: env.Stop}
	value, err := expr.Run(program, vars)
	if ended, ok := errors.AsType[effortError](err); ok {
		return nil, e.pos(0).Faultf("%v", ended)
	} else if err != nil {
		return nil, e.fault(err).Hintf("%s", e.Explain(env))
	}
	return value, nil
}

// compiled returns a program without types. A typed one would panic on an absent
// optional field, or on a number that happens to be whole.
func (e *Expr) compiled() (*vm.Program, error) {
	if program := e.program.Load(); program != nil {
		return program, nil
	}
	program, err := compile(e.code)
	if e.evaluated.Swap(true) {
		e.program.Store(program)
	}
	return program, err
}

// pos returns the position of a character of the code. expr counts in code points.
func (e *Expr) pos(character int) source.Pos {
	return e.from.Pos(e.offset + len(e.code) - len(e.rest(character)))
}

func (e *Expr) rest(character int) string {
	for i := range e.code {
		character--
		if character < 0 {
			return e.code[i:]
		}
	}
	return ""
}

// fault puts an error of expr at its position in the file, with JSON's names for types.
func (e *Expr) fault(err error) *source.Fault {
	at, message := 0, err.Error()
	var located *file.Error
	if errors.As(err, &located) {
		at, message = located.From, located.Message
	}
	return e.pos(at).Faultf("%s", strings.NewReplacer("map[string]interface {}", "object", "[]interface {}", "list",
		"interface {}", "any", "float64", "number", "<nil>", "nil", "unexpected token EOF",
		"the expression ends too soon").Replace(document.Clip(message, 300)))
}

func (e *Expr) format(value any) (string, error) {
	switch value := plain(value).(type) {
	case nil:
		return "", nil
	case string:
		return value, nil
	default:
		raw, err := e.json(value)
		return string(raw), err
	}
}

func (e *Expr) json(value any) ([]byte, error) {
	raw, err := document.Encode(plain(value), "")
	if err != nil {
		return nil, e.pos(0).Faultf("%s has a value that JSON cannot hold: %s",
			document.Clip(e.code, 80), strings.TrimPrefix(err.Error(), "json: unsupported value: "))
	}
	return raw, nil
}

// shown writes a value for a message. A long text keeps its end, where a command's verdict usually is.
func shown(value any) string {
	if text, ok := value.(string); ok {
		if len(text) > 400 {
			text = strings.ToValidUTF8(text[:200]+" … "+text[len(text)-200:], "")
		}
		return strconv.Quote(text)
	}
	raw, _ := document.Encode(plain(value), "")
	return document.Clip(cmp.Or(string(raw), "not a number"), 400)
}

// plain turns what expr's functions return, such as []string or map[any][]any, into JSON's types.
func plain(value any) any {
	switch v := value.(type) {
	case nil, string, bool, int, float64:
		return value
	case []byte:
		return string(v)
	case fmt.Stringer:
		return v.String()
	}
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Slice, reflect.Array:
		out := make([]any, v.Len())
		for i := range out {
			out[i] = plain(v.Index(i).Interface())
		}
		return out
	case reflect.Map:
		out := make(map[string]any, v.Len())
		for key, inner := range v.Seq2() {
			out[fmt.Sprint(key.Interface())] = plain(inner.Interface())
		}
		return out
	}
	return value
}
