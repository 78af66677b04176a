package spec

import (
	"errors"
	"fmt"
	"time"

	"github.com/expr-lang/expr/ast"
)

// maxElements is how many elements the predicates of an expression may look at in all.
const maxElements = 2_000_000

// The names by which a program reaches its effort. No loop can write them.
const (
	effortVariable = "an effort"
	effortFunction = "count an element"
)

// An effort counts the work of one evaluation, and ends one that goes too far.
type effort struct {
	elements int
	limited  bool
	timeout  time.Duration
	began    time.Time
	stop     <-chan struct{}
}

// effortError is why an evaluation was ended. The values that it read would not explain that.
type effortError struct{ error }

// countElement is called before each evaluation of a predicate, with the effort.
func countElement(args ...any) (any, error) {
	if err := args[0].(*effort).count(); err != nil {
		return nil, effortError{err}
	}
	return nil, nil
}

func (e *effort) count() error {
	e.elements++
	switch {
	case e.limited && e.elements > maxElements:
		return fmt.Errorf("the expression looks at more than %d elements, which is the limit; "+
			"nest fewer functions such as all, filter and map, or do this work in a `run` step", maxElements)
	case e.elements%16 != 1:
		return nil
	case e.began.IsZero():
		e.began = time.Now()
	case e.timeout > 0 && time.Since(e.began) > e.timeout:
		return fmt.Errorf("the expression timed out after %s, the `timeout` of its step", e.timeout)
	}
	select {
	case <-e.stop:
		return errors.New("the expression was interrupted")
	default:
		return nil
	}
}

// countingPredicates has each predicate of a program call countElement first.
type countingPredicates struct{}

// Visit implements ast.Visitor.
func (countingPredicates) Visit(node *ast.Node) {
	predicate, ok := (*node).(*ast.PredicateNode)
	if !ok {
		return
	}
	count := &ast.CallNode{
		Callee:    &ast.IdentifierNode{Value: effortFunction},
		Arguments: []ast.Node{&ast.IdentifierNode{Value: effortVariable}},
	}
	count.SetLocation(predicate.Location())
	body := &ast.SequenceNode{Nodes: []ast.Node{count, predicate.Node}}
	body.SetLocation(predicate.Node.Location())
	predicate.Node = body
}
