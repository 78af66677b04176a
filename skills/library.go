package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/vernier-loops/vernier/internal/suggest"
)

// Sources says where skills are. An empty field turns its tier off.
type Sources struct {
	// Project and Home are searched in .agents/skills, then .claude/skills.
	Project, Home string
	// ClaudeDir, if set, takes the place of .claude in Home, as CLAUDE_CONFIG_DIR does for Claude Code.
	ClaudeDir string
	// Config has absolute paths, each a SKILL.md, a skill or a parent of skills.
	Config []string
	// Lenient loads a skill that breaks only naming or length rules.
	Lenient bool
	// Registry has the skills of vernier.lock; package registry gives them.
	Registry []Locked
}

func (s Sources) userClaudeDir() string { return cmp.Or(s.ClaudeDir, claudeDirIn(s.Home)) }

func claudeDirIn(root string) string {
	if root == "" {
		return ""
	}
	return filepath.Join(root, ".claude")
}

// Locked is a skill's folder that is valid only while it has this digest.
type Locked struct{ Dir, Digest string }

// Library is the skills of every tier. It searches each tier once, on first need, and is safe for concurrent use.
type Library struct {
	sources Sources
	tiers   []tier
	user    tier
}

type tier func() *discovery

func newTier(origin string, fill func(*discovery)) tier {
	return sync.OnceValue(func() *discovery {
		d := &discovery{origin: origin}
		fill(d)
		return d
	})
}

// Open returns the library of those sources. It reads nothing yet.
func Open(sources Sources) *Library {
	under := func(root, claude string) func(*discovery) {
		return func(d *discovery) {
			if root != "" {
				d.parent(filepath.Join(root, ".agents", "skills"))
			}
			if claude != "" {
				d.parent(filepath.Join(claude, "skills"))
			}
		}
	}
	user := newTier("user", under(sources.Home, sources.userClaudeDir()))
	return &Library{sources: sources, user: user, tiers: []tier{
		newTier("config", func(d *discovery) {
			for _, path := range sources.Config {
				d.named(path)
			}
		}),
		newTier("project", under(sources.Project, claudeDirIn(sources.Project))),
		user,
		newTier("registry", func(d *discovery) {
			for _, l := range sources.Registry {
				d.found = append(d.found,
					&Skill{Name: filepath.Base(l.Dir), Origin: d.origin, Dir: l.Dir, locked: l.Digest})
			}
		}),
		newTier("builtin", (*discovery).builtins),
	}}
}

// All returns every skill, checked, by tier, with the shadowed and the invalid ones, and warnings about
// the search. An error is a fault in the config tier; the skills that were found still come with it.
func (l *Library) All() ([]*Skill, []string, error) {
	all, warnings, err := l.gather(l.tiers, func(string) bool { return true })
	return l.checkAll(all), warnings, err
}

// gather returns unchecked copies of the wanted skills, each once, with Shadowed set.
func (l *Library) gather(tiers []tier, wanted func(name string) bool) (all []*Skill, warnings []string, err error) {
	byName := map[string][]*Skill{}
	for _, search := range tiers {
		d := search()
		err = errors.Join(err, d.err)
		warnings = append(warnings, d.warnings...)
		for _, found := range d.found {
			if !wanted(found.Name) {
				continue
			}
			earlier := byName[found.Name]
			if slices.ContainsFunc(earlier, func(s *Skill) bool { return s.Dir == found.Dir }) || found.mereMarkdown() {
				continue
			}
			s := *found
			s.Shadowed = len(earlier) > 0
			if s.Shadowed && s.Origin == "config" {
				err = errors.Join(err, fmt.Errorf("the config's \"skills\" has two skills named %q: %s and %s; "+
					"rename or remove one", s.Name, earlier[0].Dir, s.Dir))
			}
			all, byName[s.Name] = append(all, &s), append(earlier, &s)
		}
	}
	return all, warnings, err
}

func (l *Library) checkAll(all []*Skill) []*Skill {
	inParallel(len(all), func(i int) { all[i].check(l.sources.Lenient) })
	return all
}

// inParallel calls do for each index below n. A few are not worth waking another thread.
func inParallel(n int, do func(i int)) {
	const leastEach = 64
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var others sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), n/leastEach) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}

// Names returns the names of all skills, valid or not, sorted.
func (l *Library) Names() []string { return l.names(l.tiers, "") }

func (l *Library) names(tiers []tier, prefix string) []string {
	all, _, _ := l.gather(tiers, func(string) bool { return true })
	names := make([]string, len(all))
	for i, s := range all {
		names[i] = prefix + s.Name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NotFoundError says that nothing answers to a reference.
type NotFoundError struct {
	Ref string
	// Hint is the nearest name as a question, or where the skill was looked for. It may be empty.
	Hint string
}

func (e *NotFoundError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("skill %q was not found; %s", e.Ref, e.Hint), "; ")
}

// Find returns the valid skill that ref names: a name, a ./path in the project, an absolute path,
// global:name or global:plugin:name. See NotFoundError and InvalidError.
func (l *Library) Find(ref string) (*Skill, error) {
	if isPath(ref) {
		return l.findPath(ref)
	}
	tiers, name, err := l.scope(ref)
	if err != nil {
		return nil, err
	}
	for i := range tiers {
		found, _, err := l.gather(tiers[i:i+1], func(n string) bool { return n == name })
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			return found[0].check(l.sources.Lenient).valid()
		}
	}
	hint := suggest.DidYouMean(ref, l.names(tiers, strings.TrimSuffix(ref, name)))
	if hint == "" && strings.Contains(ref, "/") {
		hint = "a path starts with ./"
	}
	return nil, &NotFoundError{Ref: ref, Hint: hint}
}

func isPath(ref string) bool {
	return filepath.IsAbs(ref) || strings.HasPrefix(ref, "./") || strings.HasPrefix(ref, "../")
}

func (l *Library) findPath(ref string) (*Skill, error) {
	path, origin := ref, "path"
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.sources.Project, path)
	}
	if within(l.sources.Project, path) {
		origin = "project"
	}
	s, err := at(path, origin)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &NotFoundError{Ref: ref, Hint: path + " does not exist"}
	} else if err != nil {
		return nil, err
	}
	return s.check(l.sources.Lenient).valid()
}

// scope returns the tiers that ref may come from, and what is left of it.
func (l *Library) scope(ref string) (tiers []tier, name string, err error) {
	name, global := strings.CutPrefix(ref, "global:")
	if !global {
		return l.tiers, name, nil
	}
	plugin, name, ok := strings.Cut(name, ":")
	if !ok {
		return []tier{l.user}, plugin, nil
	}
	t, err := l.pluginTier(ref, plugin)
	return []tier{t}, name, err
}

// Match returns the valid skills whose names match a glob, sorted; there may be none. Anything else is given to Find.
func (l *Library) Match(pattern string) ([]*Skill, error) {
	if isPath(pattern) || !strings.ContainsAny(pattern, "*?[{") {
		s, err := l.Find(pattern)
		if err != nil {
			return nil, err
		}
		return []*Skill{s}, nil
	}
	tiers, glob, err := l.scope(pattern)
	if err != nil {
		return nil, err
	}
	if !doublestar.ValidatePattern(glob) {
		return nil, fmt.Errorf("%q is not a valid glob: close its [ or {", pattern)
	}
	found, _, err := l.gather(tiers, func(name string) bool { return doublestar.MatchUnvalidated(glob, name) })
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(l.checkAll(found), func(s *Skill) bool { return s.Shadowed || !s.OK })
	slices.SortFunc(found, func(a, b *Skill) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}
