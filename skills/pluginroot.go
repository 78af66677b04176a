package skills

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/source"
)

// Claude Code fills these in, in the text of a skill.
const (
	pluginRootVariable = "${CLAUDE_PLUGIN_ROOT}"
	skillDirVariable   = "${CLAUDE_SKILL_DIR}"
)

// pluginFolder holds, in the snapshot of a plugin's skill, the rest of that plugin.
const pluginFolder = ".plugin"

// bringPlugin makes the snapshot in dst complete, if the skill refers to other files of its plugin. It copies
// those into the snapshot, and points the skill at the copy.
func (s *Skill) bringPlugin(dst string) error {
	path := filepath.Join(dst, skillFile)
	text, err := os.ReadFile(path)
	if err != nil || s.pluginDir == "" || !bytes.Contains(text, []byte(pluginRootVariable)) {
		return err
	}
	files, size := 0, int64(0)
	err = copy.Copy(s.pluginDir, filepath.Join(dst, pluginFolder), copy.Options{
		Skip: func(info fs.FileInfo, _, _ string) (bool, error) {
			// The plugin's other skills were not bound, so they stay out of sight.
			plain := info.IsDir() || info.Mode().IsRegular()
			if !plain || info.Name() == ".git" || strings.EqualFold(info.Name(), skillFile) {
				return true, nil
			}
			files, size = files+1, size+info.Size()
			if files > MaxFiles || size > MaxBytes {
				return false, fmt.Errorf("it uses %s, and its plugin in %s has over %d files or %s",
					pluginRootVariable, s.pluginDir, MaxFiles, source.Size(MaxBytes))
			}
			return false, nil
		},
		PermissionControl: snapshotPermissions,
	})
	if err != nil {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	text = bytes.ReplaceAll(text, []byte(pluginRootVariable), []byte(skillDirVariable+"/"+pluginFolder))
	return os.WriteFile(path, text, 0o444)
}

// inPluginCopy returns where bringPlugin has put a second copy of the skill's own files, or dst if there can be none.
func (s *Skill) inPluginCopy(dst string) string {
	inside, err := filepath.Rel(disk.RealPath(s.pluginDir), s.Dir)
	if s.pluginDir == "" || err != nil || !filepath.IsLocal(inside) {
		return dst
	}
	return filepath.Join(dst, pluginFolder, inside)
}
