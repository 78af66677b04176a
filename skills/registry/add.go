package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/skills"
)

// Add plans to install skills from address, which is a git URL or path with an optional @ref. A name is a
// skill's name or its path in the repository; with none, every valid skill is meant. Adding a skill again
// from its own source moves it to the new ref.
func (r Registry) Add(ctx context.Context, address string, names ...string) (*Plan, error) {
	url, ref := splitAddress(address)
	if err := checkSource(url, ref); err != nil {
		return nil, err
	}
	url, err := r.portable(url)
	if err != nil {
		return nil, err
	}
	return r.plan(func(p *Plan, locked []Entry) error {
		rev, err := p.stage.fetch(ctx, url, ref)
		if err != nil {
			return err
		}
		wanted, err := choose(p.stage.offers(ctx, rev, Entry{Source: url, Ref: ref}), names, address)
		if err != nil {
			return err
		}
		taken := map[string]Change{}
		for _, e := range wanted {
			c, err := p.stage.prepare(ctx, rev, e)
			first, twice := taken[e.Name]
			i := indexOf(locked, e.Name)
			switch {
			case err != nil:
			case twice && first.Digest == c.Digest:
				// Repositories keep a copy of a skill for each agent.
			case twice:
				return fmt.Errorf("%s has two different skills named %q; choose one with --skill %s or --skill %s",
					address, e.Name, asPath(first.Path), asPath(e.Path))
			case i < 0:
				taken[e.Name], p.Changes = c, append(p.Changes, c)
			case locked[i].Source != url:
				err = fmt.Errorf("that name is taken by a skill from %s; run `vernier skills remove %s` first",
					locked[i].Source, e.Name)
			default:
				taken[e.Name], err = c, p.replace(ctx, locked[i], c)
			}
			if err != nil {
				p.Skipped = append(p.Skipped, fmt.Sprintf("skill %q: %v", e.Name, err))
			}
		}
		return p.refusal(ctx, len(names) > 0 || len(taken) == 0)
	})
}

func asPath(path string) string { return "./" + path }

// refusal makes an error of the skipped skills, where the plan must not go on without them.
func (p *Plan) refusal(ctx context.Context, needed bool) error {
	if ctx.Err() == nil && needed && len(p.Skipped) > 0 {
		return errors.New(strings.Join(p.Skipped, "\n"))
	}
	return ctx.Err()
}

// offers returns a copy of from, with a name and a path, for each skill in the revision.
func (s *stage) offers(ctx context.Context, rev *revision, from Entry) (offers []Entry) {
	for _, from.Path = range rev.skillPaths() {
		from.Name = strings.TrimSuffix(path.Base(from.Path), ".md")
		if from.Path == "." {
			from.Name = s.rootName(ctx, rev, from.Source)
		}
		offers = append(offers, from)
	}
	return offers
}

// rootName names a repository that is one skill. It has no folder, so its frontmatter decides, and failing that its URL.
func (s *stage) rootName(ctx context.Context, rev *revision, url string) (name string) {
	if dir, err := s.extract(ctx, rev, skillFile, "root"); err == nil {
		if skill, err := skills.Load(dir); err == nil {
			name = skill.DeclaredName()
		}
	}
	if base := strings.TrimSuffix(path.Base(url), ".git"); isPlainPath(base) {
		name = cmp.Or(name, base)
	}
	return cmp.Or(name, "skill")
}

func choose(offers []Entry, names []string, address string) ([]Entry, error) {
	if len(offers) == 0 {
		return nil, fmt.Errorf("%s has no skill: no folder in it holds a SKILL.md", address)
	}
	if len(names) == 0 {
		return offers, nil
	}
	answers := func(e Entry, name string) bool {
		return name == e.Name || strings.Contains(name, "/") && path.Clean(name) == e.Path
	}
	var known []string
	for _, e := range offers {
		known = append(known, e.Name)
	}
	for _, name := range names {
		if !slices.ContainsFunc(offers, func(e Entry) bool { return answers(e, name) }) {
			hint := cmp.Or(suggest.DidYouMean(name, known), "it has "+strings.Join(known, ", "))
			return nil, fmt.Errorf("%s has no skill %q; %s", address, name, visible(hint))
		}
	}
	return slices.DeleteFunc(offers, func(e Entry) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return answers(e, name) })
	}), nil
}
