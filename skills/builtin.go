package skills

import (
	"embed"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
)

//go:embed builtin
var builtin embed.FS

// builtinPrefix starts the Dir of a built-in skill.
const builtinPrefix = "builtin:"

func builtinPath(skill, file string) string { return path.Join("builtin", skill, file) }

func (d *discovery) builtins() {
	entries, err := builtin.ReadDir("builtin")
	d.err = err
	for _, entry := range entries {
		d.found = append(d.found,
			&Skill{Name: entry.Name(), Origin: d.origin, Dir: builtinPrefix + entry.Name(), form: embedded})
	}
}

func builtinFiles(skill string) (files []string, err error) {
	root := builtinPath(skill, "")
	err = fs.WalkDir(builtin, root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, strings.TrimPrefix(path, root+"/"))
		}
		return err
	})
	return files, err
}

// Unpack returns a skill that an agent can read from the disk. That is s itself unless s is built in:
// then it is a copy in a folder under cache, named for its digest, which is repaired if it was changed.
func (s *Skill) Unpack(cache string) (*Skill, error) {
	if s.form != embedded {
		return s, nil
	}
	scratch, err := disk.NewScratch(cache, ".unpack-")
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	fresh := filepath.Join(scratch.Dir, "copy")
	if err := os.Mkdir(fresh, 0o700); err != nil {
		return nil, err
	}
	digest, err := s.Copy(filepath.Join(fresh, s.Name))
	if err != nil {
		return nil, err
	}
	home, err := filepath.Abs(filepath.Join(cache, strings.TrimPrefix(digest, digestPrefix)[:16]))
	if err != nil {
		return nil, err
	}
	unpacked := *s
	unpacked.Dir, unpacked.form = filepath.Join(home, s.Name), folder
	// The rename lets agents that start together each see a whole copy.
	if os.Rename(fresh, home) != nil {
		_, err = Restore(filepath.Join(fresh, s.Name), unpacked.Dir)
	}
	return &unpacked, err
}
