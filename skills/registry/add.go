package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Add plans to install skills from address. That is a git URL, a path or GitHub's owner/repo, with an optional @ref
// or #ref; a folder in one of those; or the address of a web page that shows one.
//
// A name is a skill's folder, the name that it declares, or its path in the repository. With none, every valid skill
// is meant. Adding a skill again from its own source moves it to the new ref.
func (r Registry) Add(ctx context.Context, address string, names ...string) (*Plan, error) {
	from, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	if err := checkSource(from.url, from.ref); err != nil {
		return nil, err
	}
	if from.url, err = r.portable(from.url); err != nil {
		return nil, err
	}
	return r.plan(func(p *Plan, locked []Entry) error {
		if err := p.stage.findRef(ctx, &from); err != nil {
			return err
		}
		if err := checkSource(from.url, from.ref); err != nil {
			return err
		}
		rev, err := p.stage.fetch(ctx, from.url, from.ref)
		if err != nil {
			return err
		}
		wanted, err := p.stage.choose(ctx, rev, from, names)
		if err != nil {
			return fmt.Errorf("%s %w", address, err)
		}
		taken := 0
		for _, c := range p.prepareAll(ctx, rev, wanted) {
			if err := p.take(ctx, c, locked); err != nil {
				p.skip(c.Name, err)
			} else {
				taken++
			}
		}
		return p.refusal(ctx, len(names) > 0 || taken == 0)
	})
}

// prepareAll returns a change for each name that exactly one valid skill has, and skips the rest.
func (p *Plan) prepareAll(ctx context.Context, rev *revision, wanted []Entry) []Change {
	var valid []Change
	byName := map[string][]Change{}
	for _, e := range wanted {
		c, err := p.stage.prepare(ctx, rev, e)
		if err != nil {
			p.skip(e.Name, err)
			continue
		}
		// Repositories keep a copy of a skill for each agent.
		if !slices.ContainsFunc(byName[c.Name], func(other Change) bool { return other.Digest == c.Digest }) {
			byName[c.Name] = append(byName[c.Name], c)
			valid = append(valid, c)
		}
	}
	return slices.DeleteFunc(valid, func(c Change) bool {
		same := byName[c.Name]
		if len(same) > 1 && same[0].Path == c.Path {
			var flags []string
			for _, other := range same {
				flags = append(flags, "--skill ./"+other.Path)
			}
			p.skip(c.Name, fmt.Errorf("%d different skills have that name; choose one with %s",
				len(same), strings.Join(flags, " or ")))
		}
		return len(same) > 1
	})
}

func (p *Plan) take(ctx context.Context, c Change, locked []Entry) error {
	i := indexOf(locked, c.Name)
	switch {
	case i < 0:
		p.Changes = append(p.Changes, c)
		return nil
	case !sameSource(locked[i].Source, c.Source):
		return fmt.Errorf("that name is taken by a skill from %s; run `vernier skills remove %s` first",
			locked[i].Source, c.Name)
	}
	c.Source = locked[i].Source
	return p.replace(ctx, locked[i], c)
}

func (p *Plan) skip(name string, why error) {
	p.Skipped = append(p.Skipped, fmt.Sprintf("skill %q: %v", name, why))
}

// refusal makes an error of the skipped skills, where the plan must not go on without them.
func (p *Plan) refusal(ctx context.Context, needed bool) error {
	if ctx.Err() == nil && needed && len(p.Skipped) > 0 {
		return errors.New(strings.Join(p.Skipped, "\n"))
	}
	return ctx.Err()
}
