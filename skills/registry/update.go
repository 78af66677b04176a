package registry

import (
	"context"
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
				p.skip(previous.Name, err)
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
		offers := p.stage.offers(ctx, rev, previous, outermost(rev.skillPaths()))
		moved := slices.DeleteFunc(slices.Clone(offers), func(e Entry) bool { return e.Name != previous.Name })
		if len(moved) == 0 {
			moved = p.stage.declaring(ctx, rev, offers, previous.Name)
		}
		if len(moved) != 1 {
			return fmt.Errorf("it is no longer at %s in its source; add it from its new place, or remove it",
				previous.Path)
		}
		next = moved[0]
	}
	c, err := p.stage.prepare(ctx, rev, next)
	if err != nil {
		return err
	}
	return p.replace(ctx, previous, c)
}
