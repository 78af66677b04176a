package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Update plans to move the named skills, or all with no names, to what their refs point to now.
func (r Registry) Update(ctx context.Context, names ...string) (*Plan, error) {
	return r.plan(func(p *Plan, locked []Entry) (err error) {
		if len(names) > 0 {
			if locked, err = r.pick(locked, names); err != nil {
				return err
			}
		}
		for _, previous := range locked {
			if err := p.update(ctx, previous); err != nil {
				p.Skipped = append(p.Skipped, fmt.Sprintf("skill %q: %v", previous.Name, err))
			}
		}
		return p.refusal(ctx, len(names) > 0 || len(p.Skipped) == len(locked))
	})
}

func (p *Plan) update(ctx context.Context, previous Entry) error {
	rev, err := p.stage.fetch(ctx, previous.Source, previous.Ref)
	if err != nil {
		return err
	}
	next := previous
	if !slices.Contains(rev.skillPaths(), previous.Path) {
		moved := slices.DeleteFunc(p.stage.offers(ctx, rev, previous),
			func(e Entry) bool { return e.Name != previous.Name })
		if len(moved) != 1 {
			return errors.New(
				"it is no longer at " + previous.Path + " in its source; add it from its new place, or remove it",
			)
		}
		next = moved[0]
	}
	c, err := p.stage.prepare(ctx, rev, next)
	if err != nil {
		return err
	}
	return p.replace(ctx, previous, c)
}
