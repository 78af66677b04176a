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
	"github.com/vernier-loops/vernier/internal/textdiff"
	"github.com/vernier-loops/vernier/skills"
)

// choose returns the skills that an address and names mean. Its error reads on from the address.
func (s *stage) choose(ctx context.Context, rev *revision, from pasted, names []string) ([]Entry, error) {
	all := rev.skillPaths()
	if len(all) == 0 {
		return nil, errors.New("has no skill: no committed folder in it holds a SKILL.md")
	}
	folder, err := rev.follow(ctx, cmp.Or(from.folder, "."))
	if err != nil {
		return nil, err
	}
	paths := rev.skillsAt(folder, all)
	if len(paths) == 0 {
		return nil, fmt.Errorf("has no committed skill at %s; the repository has %s",
			from.folder, textdiff.Visible(strings.Join(outermost(all), ", ")))
	}
	source := Entry{Source: from.url, Ref: from.ref}
	offers := s.offers(ctx, rev, source, paths)
	if len(names) == 0 {
		return offers, nil
	}
	var chosen []Entry
	for _, name := range names {
		found := slices.DeleteFunc(slices.Clone(offers), func(e Entry) bool { return e.Name != name })
		if strings.Contains(name, "/") {
			at := func(p string) bool { return p == path.Clean(name) || p == path.Join(folder, name) }
			matching := slices.DeleteFunc(slices.Clone(all), func(p string) bool { return !at(p) })
			found = s.offers(ctx, rev, source, matching)
		} else if len(found) == 0 {
			found = s.declaring(ctx, rev, offers, name)
		}
		if len(found) == 0 {
			return nil, noSuchSkill(name, offers)
		}
		chosen = append(chosen, found...)
	}
	return chosen, nil
}

// skillsAt returns the skills in folder or, if it is a part of one, that skill.
func (rev *revision) skillsAt(folder string, all []string) []string {
	inside := slices.DeleteFunc(slices.Clone(all), func(p string) bool { return !under(p, folder) })
	held := slices.ContainsFunc(rev.files, func(file object) bool { return under(file.path, folder) })
	if len(inside) > 0 || !held {
		return outermost(inside)
	}
	for dir := folder; dir != "."; {
		dir = path.Dir(dir)
		if slices.Contains(all, dir) {
			return []string{dir}
		}
	}
	return nil
}

func noSuchSkill(name string, offers []Entry) error {
	var known []string
	for _, e := range offers {
		known = append(known, e.Name)
	}
	hint := cmp.Or(suggest.DidYouMean(name, known), "it has "+strings.Join(known, ", "))
	return fmt.Errorf("has no skill %q; %s", name, textdiff.Visible(hint))
}

// offers returns a copy of from for the skill at each of the paths, named for its folder or file.
func (s *stage) offers(ctx context.Context, rev *revision, from Entry, paths []string) (offers []Entry) {
	for _, from.Path = range paths {
		from.Name = strings.TrimSuffix(path.Base(from.Path), ".md")
		// A skill at the top has no folder, so its frontmatter decides, and failing that the URL.
		if from.Path == "." {
			from.Name = s.declaredName(ctx, rev, ".")
			if base := strings.TrimSuffix(path.Base(from.Source), ".git"); isPlainPath(base) {
				from.Name = cmp.Or(from.Name, base)
			}
			from.Name = cmp.Or(from.Name, "skill")
		}
		offers = append(offers, from)
	}
	return offers
}

// declaring returns the offers whose frontmatter has a name, to be installed under that name.
func (s *stage) declaring(ctx context.Context, rev *revision, offers []Entry, name string) (found []Entry) {
	for _, e := range offers {
		if s.declaredName(ctx, rev, e.Path) == name {
			e.Name = name
			found = append(found, e)
		}
	}
	return found
}

// declaredName returns the name in the frontmatter of the skill at a path, or "" if it has no valid one.
func (s *stage) declaredName(ctx context.Context, rev *revision, at string) string {
	file := path.Join(at, skillFile)
	if !slices.ContainsFunc(rev.files, func(o object) bool { return o.path == file }) {
		file = at
	}
	dir, err := s.extract(ctx, rev, file, "unnamed")
	if err != nil {
		return ""
	}
	skill, err := skills.Load(dir)
	if err != nil {
		return ""
	}
	return skill.DeclaredName()
}
