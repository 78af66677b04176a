package released

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

func TestOnlyAnIncompatibleChangeLosesALine(t *testing.T) {
	const gate = `type Gate struct{ Paths []string }; func (g *Gate) Open() Gate { return *g }`
	const uses = `func Gates(map[string]Gate) []*Gate { return nil }`
	const alias = `type Gate = moved.Gate;`
	released := describe(compile(t, "internal/state", "", gate+";"+uses), nil)

	for _, c := range []struct {
		name, path, moved, loop string
		breaks                  bool
	}{
		{"moved to an internal package", "internal/state", gate, alias + uses, false},
		{"moved to a public package", "history", gate, alias + uses, false},
		{"renamed behind the alias", "internal/state", strings.ReplaceAll(gate, "Gate", "Stop"),
			`type Gate = moved.Stop;` + uses, false},
		{"moved with no alias", "history", gate,
			`func Gates(map[string]moved.Gate) []*moved.Gate { return nil }`, true},
		{"moved without its field", "internal/state", strings.Replace(gate, "Paths", "paths", 1), alias + uses, true},
		{"moved without its method", "internal/state", strings.Replace(gate, "Open", "open", 1), alias + uses, true},
	} {
		now := describe(compile(t, c.path, c.moved, `import "moved";`+c.loop), released)
		lost := slices.DeleteFunc(slices.Clone(released), func(line string) bool { return slices.Contains(now, line) })
		if breaks := len(lost) > 0; breaks != c.breaks {
			t.Errorf("%s: the lost lines are %q", c.name, lost)
		}
	}
}

type onePackage struct{ *types.Package }

func (p onePackage) Import(string) (*types.Package, error) { return p.Package, nil }

// compile returns the public ones of two packages: one at movedPath, and loop, which may import it as "moved".
func compile(t *testing.T, movedPath, moved, loop string) []*types.Package {
	files := token.NewFileSet()
	check := func(path, source string, imports types.Importer) *types.Package {
		file, err := parser.ParseFile(files, path, source, 0)
		if err != nil {
			t.Fatal(err)
		}
		pkg, err := (&types.Config{Importer: imports}).Check(module+path, files, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return pkg
	}
	lower := check(movedPath, "package moved;"+moved, nil)
	upper := check("loop", "package loop;"+loop, onePackage{lower})
	if strings.HasPrefix(movedPath, "internal/") {
		return []*types.Package{upper}
	}
	return []*types.Package{lower, upper}
}
