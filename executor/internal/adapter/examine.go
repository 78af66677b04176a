package adapter

import (
	"context"
	"fmt"

	"github.com/vernier-loops/vernier/executor"
)

// Examine returns the findings that every program has: whether it is too old.
func (p Program) Examine(ctx context.Context) (found executor.Findings) {
	found.Version, _ = p.Version(ctx)
	if f := p.tooOld(found.Version); f != nil {
		found.Problems = append(found.Problems, f.Message+"; "+f.Advice)
	}
	return found
}

// Inheritable adds something to the findings: as kept if the executor inherits that part, and otherwise as left out.
func (p Program) Inheritable(found *executor.Findings, part executor.Inherited, what string) {
	if p.Inherits(part) {
		found.Kept = append(found.Kept, what)
	} else {
		found.LeftOut = append(found.LeftOut, fmt.Sprintf(`%s; "inherit": [%q] keeps that`, what, part))
	}
}

// WarnOfInherited adds a warning for each of these parts that the executor asks for, as the program cannot keep them.
func (p Program) WarnOfInherited(found *executor.Findings, parts ...executor.Inherited) {
	for _, part := range parts {
		if p.Inherits(part) {
			found.Warnings = append(found.Warnings, fmt.Sprintf(`"inherit": [%q] has no effect on %s`, part, p.name()))
		}
	}
}
