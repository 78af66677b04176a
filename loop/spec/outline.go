package spec

import (
	"reflect"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker/nature"
)

// shape is an expression's tree, flattened for the questions that loading asks of it.
type shape struct {
	nodes    []ast.Node // children before parents
	members  map[ast.Node]*ast.MemberNode
	called   map[ast.Node]bool
	iterated map[ast.Node]bool // the lists that a builtin only counts or hands to a predicate
	declared map[string]bool   // by `let`
}

func outline(root *ast.Node) *shape {
	o := &shape{
		members:  map[ast.Node]*ast.MemberNode{},
		called:   map[ast.Node]bool{},
		iterated: map[ast.Node]bool{},
		declared: map[string]bool{},
	}
	ast.Walk(root, o)
	return o
}

// Visit records a node. The tree is only checked, never run, so a builtin that would lose the
// type of a list's elements is swapped for an index or a slice, which keeps it.
func (o *shape) Visit(node *ast.Node) {
	if call, ok := (*node).(*ast.BuiltinNode); ok {
		switch args := call.Arguments; {
		case len(args) == 1 && has("first last", call.Name):
			ast.Patch(node, &ast.MemberNode{Node: args[0], Property: &ast.IntegerNode{}})
		case len(args) == 1 && call.Name == "reverse":
			ast.Patch(node, &ast.SliceNode{Node: args[0]})
		case len(args) == 2 && call.Name == "take":
			ast.Patch(node, &ast.SliceNode{Node: args[0], To: args[1]})
		}
	}
	switch n := (*node).(type) {
	case *ast.MemberNode:
		o.members[n.Node] = n
	case *ast.SliceNode:
		o.iterated[n.Node] = true
	case *ast.CallNode:
		o.called[n.Callee] = true
	case *ast.VariableDeclaratorNode:
		o.declared[n.Name] = !has(variables, n.Name)
	case *ast.BuiltinNode:
		if len(n.Arguments) > 0 &&
			has("len all any none one count sum map filter find findLast findIndex findLastIndex sortBy", n.Name) {
			o.iterated[n.Arguments[0]] = true
		}
	}
	o.nodes = append(o.nodes, *node)
}

// field returns the field that is read of node by name, if one is.
func (o *shape) field(node ast.Node) (string, *ast.MemberNode) {
	if member := o.members[node]; member != nil {
		if name, ok := member.Property.(*ast.StringNode); ok {
			return name.Value, member
		}
	}
	return "", nil
}

// noteReads works out which fields the checked expression can read, since some cost a patch to make.
func (e *Expr) noteReads(o *shape) {
	e.inItems = demand{}
	whole := false
	for _, node := range o.nodes {
		name, member := o.field(node)
		if has(askedOfStep, name) || has(askedOfRun, name) {
			e.asked = append(e.asked, name)
		}
		if typ := *node.Nature(); holdsSteps(typ) {
			indexed := typ.Kind == reflect.Slice && (o.iterated[node] || o.members[node] != nil)
			whole = whole || member == nil && !indexed
			if !isNamedStep(node) && !e.inItems.wants(name) {
				e.inItems = append(e.inItems, name)
			}
		}
		variable, ok := node.(*ast.IdentifierNode)
		if !ok || o.declared[variable.Value] {
			continue
		}
		path := []string{variable.Value}
		for ; member != nil; name, member = o.field(member) {
			path = append(path, name)
		}
		e.paths = append(e.paths, path)
	}
	if whole {
		e.inItems = nil
	}
}

func isNamedStep(node ast.Node) bool {
	if member, ok := node.(*ast.MemberNode); ok {
		variable, ok := member.Node.(*ast.IdentifierNode)
		return ok && (variable.Value == "steps" || variable.Value == "previous")
	}
	return false
}

func isStep(n nature.Nature) bool { return hasFields(n, "skipped", "diff") }

// holdsSteps reports whether n is a step, an entry of items or passes, or a list of those.
func holdsSteps(n nature.Nature) bool {
	for n.Kind == reflect.Slice {
		n = elementOf(n)
	}
	for _, field := range fieldsOf(n) {
		if isStep(field) {
			return true
		}
	}
	return isStep(n) || hasFields(n, "item", "ok")
}

func hasFields(n nature.Nature, a, b string) bool {
	_, hasA := fieldsOf(n)[a]
	_, hasB := fieldsOf(n)[b]
	return hasA && hasB
}
