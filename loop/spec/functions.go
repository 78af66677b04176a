package spec

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/document"
)

// compile builds a program that gives the same result each time, so that a resumed run decides as the first did.
func compile(code string) (*vm.Program, error) {
	return expr.Compile(code,
		expr.Patch(countingPredicates{}),
		expr.Function(effortFunction, countElement),
		inKeyOrder("keys", func(key, _ any) any { return key }),
		inKeyOrder("values", func(_, value any) any { return value }),
		inKeyOrder("toPairs", func(key, value any) any { return []any{key, value} }),
		expr.Function("toJSON", func(args ...any) (any, error) {
			raw, err := document.Encode(plain(args[0]), "  ")
			return string(raw), err
		}),
		expr.Function("fromJSON", func(args ...any) (any, error) {
			text, ok := args[0].(string)
			if !ok {
				return nil, fmt.Errorf("fromJSON takes a string, but got %s", shown(args[0]))
			}
			return contract.Decode([]byte(text))
		}),
	)
}

func inKeyOrder(name string, pick func(key, value any) any) expr.Option {
	return expr.Function(name, func(args ...any) (any, error) {
		m := reflect.ValueOf(args[0])
		if m.Kind() != reflect.Map {
			return nil, fmt.Errorf("%s takes an object, but got %s", name, shown(args[0]))
		}
		keys := m.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int {
			x, xWhole := a.Interface().(int)
			y, yWhole := b.Interface().(int)
			if xWhole && yWhole {
				return cmp.Compare(x, y)
			}
			return cmp.Compare(fmt.Sprintf("%T %[1]v", a.Interface()), fmt.Sprintf("%T %[1]v", b.Interface()))
		})
		out := make([]any, len(keys))
		for i, key := range keys {
			out[i] = pick(key.Interface(), m.MapIndex(key).Interface())
		}
		return out, nil
	})
}
