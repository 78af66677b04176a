package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/internal/source"
)

const maxDepth = 4

// discovery finds where the skills of a tier are. It goes by names alone and reads
// no skill, so that binding one of ten thousand does not pay for the others.
type discovery struct {
	origin string
	// found is unchecked, and may hold Markdown files that are not skills.
	found    []*Skill
	warnings []string
	err      error
	// searched has the least depth at which each real folder was searched.
	searched map[string]int
}

// named adds a path that the user gave: a SKILL.md, a skill, or a parent of skills.
func (d *discovery) named(path string) {
	s, err := at(path, d.origin)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d.err = errors.Join(d.err,
			fmt.Errorf("the skills path %s does not exist; create it, or take it out of the config's \"skills\"", path))
	case err != nil:
		d.err = errors.Join(d.err, err)
	case s.form == oneFile || d.search(s.Dir, nil, true):
		d.found = append(d.found, s)
	}
}

// parent adds a conventional parent of skills, which need not exist.
func (d *discovery) parent(path string) {
	if _, err := os.Lstat(path); err != nil {
		return
	}
	if dir, ok := d.follow(path); ok {
		d.search(dir, nil, false)
	}
}

func isSkillFile(entry fs.DirEntry) bool {
	return strings.EqualFold(entry.Name(), skillFile) && (!entry.IsDir() || entry.Name() == skillFile)
}

// search looks through the real folder dir, reached through the real folders above.
// If dir may be a skill and is one, it says so and looks no further.
func (d *discovery) search(dir string, above []string, mayBeSkill bool) (isSkill bool) {
	if depth, ok := d.searched[dir]; ok && depth <= len(above) {
		return false
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		d.warnings = append(d.warnings, fmt.Sprintf("cannot look for skills: %v", err))
	}
	if mayBeSkill && slices.ContainsFunc(entries, isSkillFile) {
		return true
	}
	if len(above) == maxDepth {
		return false
	}
	if d.searched == nil {
		d.searched = map[string]int{}
	}
	d.searched[dir] = len(above)
	above = append(above, dir)
	// One system call per folder is nearly all that a search costs.
	plainSkill := make([]bool, len(entries))
	inParallel(len(entries), func(i int) {
		plainSkill[i] = entries[i].IsDir() && hasSkillFile(dir+"/"+entries[i].Name())
	})
	for i, entry := range entries {
		switch name := entry.Name(); {
		case name == ".git" || name == "node_modules":
		case plainSkill[i]:
			d.found = append(d.found, &Skill{Name: name, Origin: d.origin, Dir: dir + "/" + name})
		default:
			d.visit(entry, above)
		}
	}
	return false
}

func hasSkillFile(dir string) bool {
	var status syscall.Stat_t
	return syscall.Lstat(dir+"/"+skillFile, &status) == nil
}

// visit looks at anything but a plain skill's folder: a link, a category or a file.
func (d *discovery) visit(entry fs.DirEntry, above []string) {
	name := entry.Name()
	path := above[len(above)-1] + "/" + name
	dir, isDir, linked := path, entry.IsDir(), entry.Type()&fs.ModeSymlink != 0
	if linked {
		var ok bool
		if dir, ok = d.follow(path); !ok {
			return
		}
		info, err := os.Stat(dir)
		isDir = err == nil && info.IsDir()
	}
	switch {
	case isDir:
		if !hasSkillFile(dir) {
			if linked && slices.ContainsFunc(above, func(outer string) bool { return within(dir, outer) }) {
				d.warnings = append(d.warnings, fmt.Sprintf("%s is a link cycle: it leads back to %s", path, dir))
				return
			}
			if !d.search(dir, above, true) {
				return
			}
		}
		d.found = append(d.found, &Skill{Name: name, Origin: d.origin, Dir: dir})
	case isSkillFile(entry):
		d.warnings = append(d.warnings, fmt.Sprintf("%s is ignored: move it into a folder with the skill's name", path))
	case len(above) == 1 && isMarkdown(name) && !strings.HasPrefix(strings.ToLower(name), "readme.") && name[0] != '.':
		d.found = append(d.found, &Skill{Name: stem(name), Origin: d.origin, Dir: path, form: oneFile})
	}
}

func (d *discovery) follow(path string) (target string, ok bool) {
	target, err := filepath.EvalSymlinks(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d.warnings = append(d.warnings, path+" is a dangling link")
	case errors.Is(err, fs.ErrPermission):
		d.warnings = append(d.warnings, fmt.Sprintf("cannot follow %s: %v", path, err))
	case err != nil:
		d.warnings = append(d.warnings, path+" is a link cycle, or leads through a file")
	}
	return target, err == nil
}

// within reports whether path is dir or lies below it.
func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// mereMarkdown reports whether s is a Markdown file without frontmatter, such as notes kept beside skills.
func (s *Skill) mereMarkdown() bool {
	if s.form != oneFile {
		return false
	}
	text, err := source.Read(s.Dir, maxSkillFile)
	first, _, _ := strings.Cut(text, "\n")
	first, _, _ = strings.Cut(first, "\r")
	return err == nil && !isFence(first)
}
