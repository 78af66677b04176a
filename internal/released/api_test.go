package released

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	module  = "github.com/vernier-loops/vernier/"
	apiList = "../../testdata/released/api.txt"
)

var publicFolders = []string{
	"./loop/...", "./executor/...", "./skills/...", "./journal/...", "./contract/...", "./eval/...",
}

func TestGoAPIOnlyGrows(t *testing.T) {
	Check(t, apiList, describe(publicPackages(t), read(t, apiList)))
}

func publicPackages(t *testing.T) []*types.Package {
	args := append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, publicFolders...)
	list := exec.Command("go", args...)
	list.Dir = "../.."
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	imports := importer.ForCompiler(token.NewFileSet(), "gc", open)
	var packages []*types.Package
	for _, path := range slices.Sorted(maps.Keys(exports)) {
		if !strings.HasPrefix(path, module) || strings.Contains(path, "/internal/") {
			continue
		}
		pkg, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, pkg)
	}
	return packages
}

// api lists all that another module can name or reach. A type is listed under the names that such a module
// calls it by, so its definition can move if an alias stays behind.
type api struct {
	lines []string
	// names are the public names of each type, with a released one first.
	names map[*types.Named][]string
	// shown maps how go/types prints a type or an alias to the name that the list has for it.
	shown map[string]string
}

// describe lists the API of packages. released is the list so far, which decides among a type's public names.
func describe(packages []*types.Package, released []string) []string {
	a := api{names: map[*types.Named][]string{}, shown: map[string]string{}}
	var exported []types.Object
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				exported = append(exported, pkg.Scope().Lookup(name))
			}
		}
	}
	for _, o := range exported {
		_, isType := o.(*types.TypeName)
		t, isNamed := types.Unalias(o.Type()).(*types.Named)
		if !isType || !isNamed {
			continue
		}
		a.names[t] = append(a.names[t], publicName(o))
		slices.SortStableFunc(a.names[t], func(x, y string) int { return rankIn(y, released) - rankIn(x, released) })
	}
	for _, o := range exported {
		a.object(o)
	}
	return a.lines
}

// rankIn is 2 for a name by which the list spells a type, 1 for one that it only defines, and 0 for a new one.
func rankIn(name string, released []string) (rank int) {
	whole := regexp.MustCompile(`(^|[^\w/])` + regexp.QuoteMeta(name) + `\b`)
	for _, line := range released {
		switch defined, spelt, _ := strings.Cut(line, " "); {
		case whole.MatchString(spelt):
			return 2
		case defined == name:
			rank = 1
		}
	}
	return rank
}

func publicName(o types.Object) string {
	return strings.TrimPrefix(o.Pkg().Path(), module) + "." + o.Name()
}

func (a *api) add(format string, args ...any) {
	a.lines = append(a.lines, fmt.Sprintf(format, args...))
}

func (a *api) object(o types.Object) {
	spelt := a.spell(o.Type())
	switch o := o.(type) {
	case *types.Const:
		a.add("%s const %s", publicName(o), spelt)
	case *types.TypeName:
		if _, ours := a.shown[types.Unalias(o.Type()).String()]; !ours {
			a.add("%s = %s", publicName(o), spelt)
		}
	default:
		a.add("%s %s", publicName(o), spelt)
	}
}

var ourType = regexp.MustCompile(regexp.QuoteMeta(module) + `[\w/]+\.\w+`)

// spell writes a type without the names of parameters, and lists the types of ours that it mentions.
func (a *api) spell(t types.Type) string {
	switch t := t.(type) {
	case *types.Alias:
		if t.Obj().Pkg() != nil && strings.HasPrefix(t.Obj().Pkg().Path(), module) {
			a.shown[t.String()] = a.spell(types.Unalias(t))
		}
	case *types.Named:
		a.named(t)
	case *types.Signature:
		params := a.tuple(t.Params())
		if t.Variadic() {
			params += "..."
		}
		return strings.TrimSuffix(fmt.Sprintf("func(%s) (%s)", params, a.tuple(t.Results())), " ()")
	case *types.Map:
		a.spell(t.Key())
		a.spell(t.Elem())
	case interface{ Elem() types.Type }:
		a.spell(t.Elem())
	}
	return ourType.ReplaceAllStringFunc(t.String(), func(defined string) string {
		if name, ok := a.shown[defined]; ok {
			return name
		}
		return strings.TrimPrefix(defined, module)
	})
}

func (a *api) tuple(vars *types.Tuple) string {
	var spelt []string
	for v := range vars.Variables() {
		spelt = append(spelt, a.spell(v.Type()))
	}
	return strings.Join(spelt, ", ")
}

func (a *api) named(t *types.Named) {
	for argument := range t.TypeArgs().Types() {
		a.spell(argument)
	}
	if t.Obj().Pkg() == nil || !strings.HasPrefix(t.Obj().Pkg().Path(), module) {
		return
	}
	if _, seen := a.shown[t.String()]; seen {
		return
	}
	names := a.names[t]
	if len(names) == 0 {
		// A field or a result hands it out, and no program can name it.
		names = []string{"internal." + t.Obj().Name()}
	}
	a.shown[t.String()] = names[0]
	for _, name := range names {
		a.members(name, t)
	}
}

func (a *api) members(name string, t *types.Named) {
	switch under := t.Underlying().(type) {
	case *types.Struct:
		a.add("%s struct", name)
		for i := range under.NumFields() {
			field := under.Field(i)
			if field.Exported() {
				a.add("%s.%s %s", name, field.Name(), a.spell(field.Type()))
			}
			key, _, _ := strings.Cut(reflect.StructTag(under.Tag(i)).Get("json"), ",")
			if key != "" && key != "-" {
				a.add("%s.%s is %q in JSON", name, field.Name(), key)
			}
		}
	case *types.Interface:
		// One line, as a new method breaks whoever implements it.
		var methods []string
		for m := range under.Methods() {
			methods = append(methods, m.Name()+" "+a.spell(m.Type()))
		}
		a.add("%s interface { %s }", name, strings.Join(methods, "; "))
	default:
		a.add("%s %s", name, a.spell(under))
	}
	for m := range t.Methods() {
		if !m.Exported() {
			continue
		}
		receiver := name
		if _, pointer := m.Signature().Recv().Type().(*types.Pointer); pointer {
			receiver = "*" + name
		}
		a.add("(%s).%s %s", receiver, m.Name(), a.spell(m.Type()))
	}
}
