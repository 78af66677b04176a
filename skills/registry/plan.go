package registry

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/textdiff"
	"github.com/vernier-loops/vernier/skills"
)

// Plan is what an Add or an Update would do. Nothing is installed until Apply, which installs the very
// bytes that the plan shows. Close it either way.
type Plan struct {
	Changes []Change `json:"changes"`
	// Skipped has the skills that are refused, each with its reason. Naming one makes that an error.
	Skipped []string `json:"skipped,omitempty"`

	stage *stage
}

// Change is one skill to install. Its texts have control and invisible characters written out as escapes.
type Change struct {
	Entry
	// Previous is the entry that this one replaces.
	Previous    *Entry   `json:"previous,omitempty"`
	Description string   `json:"description"`
	Files       []File   `json:"files"`
	Warnings    []string `json:"warnings,omitempty"`
	// Diff leads from the previous files to these. It is empty for a new skill, and if only the commit moved.
	Diff string `json:"diff,omitempty"`

	staged string
}

// File is a file of a skill.
type File struct {
	Path       string `json:"path"`
	Size       int64  `json:"size"`
	Executable bool   `json:"executable,omitempty"`
}

// plan returns what fill makes of an empty plan, and leaves nothing behind if that fails.
func (r Registry) plan(fill func(p *Plan, locked []Entry) error) (*Plan, error) {
	locked, err := r.Entries()
	if err != nil {
		return nil, err
	}
	s, err := r.newStage()
	if err != nil {
		return nil, err
	}
	p := &Plan{Changes: []Change{}, stage: s}
	if err := fill(p, locked); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Apply installs the changes and records them in the lock file.
func (p *Plan) Apply() error {
	if len(p.Changes) == 0 {
		return nil
	}
	r := p.stage.Registry
	return r.exclusively(func() error {
		// The file may have changed while a person was reading the plan.
		entries, err := r.Entries()
		if err != nil {
			return err
		}
		for _, c := range p.Changes {
			switch i := indexOf(entries, c.Name); {
			case i < 0:
				entries = append(entries, c.Entry)
			case entries[i] == c.Entry || c.Previous != nil && entries[i] == *c.Previous:
				entries[i] = c.Entry
			default:
				return fmt.Errorf("the skill %q changed in %s after this plan was made; run the command again",
					c.Name, r.Lock)
			}
			if err := r.install(c.Entry, c.staged); err != nil {
				return err
			}
		}
		return r.write(entries)
	})
}

// Close removes what was fetched and not installed.
func (p *Plan) Close() error { return p.stage.Close() }

// prepare stages and checks the skill at e.Path, and completes e with its commit and digest.
func (s *stage) prepare(ctx context.Context, rev *revision, e Entry) (c Change, err error) {
	c.Entry, c.Commit = e, rev.commit
	if c.staged, err = s.extract(ctx, rev, e.Path, e.Name); err != nil {
		return c, err
	}
	skill, err := skills.Open(skills.Sources{Lenient: s.Lenient}).Find(c.staged)
	if invalid, ok := errors.AsType[*skills.InvalidError](err); ok {
		return c, whyInvalid(invalid.Skill, e)
	} else if err != nil {
		return c, err
	}
	c.Description = textdiff.Visible(skill.Description)
	for _, warning := range skill.Warnings {
		c.Warnings = append(c.Warnings, textdiff.Visible(warning))
	}
	if c.Files, err = listFiles(c.staged); err != nil {
		return c, err
	}
	if c.Digest, err = skills.Digest(c.staged); err != nil {
		return c, err
	}
	return c, c.check()
}

// whyInvalid says why a staged skill is refused and, if it breaks only the strict rules, how to get it.
func whyInvalid(staged *skills.Skill, e Entry) error {
	why := textdiff.Visible(strings.ReplaceAll(staged.Reason, staged.Dir, e.Path))
	if _, err := skills.Load(staged.Dir); err != nil {
		return errors.New(why)
	}
	why += "\nto get it, put that setting in vernier.config.json and add it again"
	if name := staged.DeclaredName(); name != "" && name != e.Name {
		why += ", or add it under its declared name with --skill " + name
	}
	return errors.New(why)
}

func listFiles(dir string) (files []File, err error) {
	names, err := (&skills.Skill{Dir: dir}).Files()
	for _, name := range names {
		info, err := os.Lstat(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		files = append(files, File{Path: name, Size: info.Size(), Executable: info.Mode()&0o100 != 0})
	}
	return files, err
}

// replace adds a change to a locked skill, with its diff, unless all is as it was.
func (p *Plan) replace(ctx context.Context, previous Entry, c Change) (err error) {
	if c.Entry == previous && p.stage.cached(previous) {
		return nil
	}
	c.Previous = &previous
	if c.Digest != previous.Digest {
		// A cache that was tampered with must not hide a line from the diff.
		old := p.stage.dirOf(previous)
		if !p.stage.cached(previous) {
			if old, err = p.stage.retrieve(ctx, previous); err != nil {
				old, c.Warnings = "", append(c.Warnings,
					"the locked version cannot be had, so the diff shows every file as new")
			}
		}
		if c.Diff, err = diff(c.Name, old, c.staged); err != nil {
			return err
		}
	}
	p.Changes = append(p.Changes, c)
	return nil
}
