package starters

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

// chooseAgent returns the executor for the roles that nothing binds. It is personal if only the user's own config
// has it, or chose it. The project's config must then not name it, as no other clone would load that.
func chooseAgent(c *config.Config, asked string) (agent string, personal bool) {
	bound := c.Project.Bindings.Executors["agent"]
	switch {
	case asked != "":
		return asked, !slices.Contains(config.Agents(), asked) && isPersonal(c, "executors."+asked)
	case bound != "":
		ownExecutor := !slices.Contains(config.Agents(), bound) && isPersonal(c, "executors."+bound)
		return bound, ownExecutor || c.LayerOf("bindings.agent") != config.ProjectLayer
	}
	return installedAgent(c), false
}

// isPersonal reports whether a config gives a setting, and the project's does not.
func isPersonal(c *config.Config, setting string) bool {
	return c.LayerOf(setting) != "" && !slices.ContainsFunc(c.Files, func(f config.File) bool {
		return f.Layer == config.ProjectLayer && slices.Contains(slices.Concat(f.Gives, f.Overridden), setting)
	})
}

// saveBindingsLocally puts the roles that were bound in the local config, which git is told to leave out.
func (done *Installed) saveBindingsLocally(dir string) error {
	path := filepath.Join(dir, config.LocalFileName)
	raw, err := os.ReadFile(path)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return err
	}
	editor := config.Edit(raw)
	done.setBindings(editor)
	if err := excludeFromGit(dir); err != nil {
		return err
	}
	if err := editor.Save(path); err != nil {
		return err
	}
	if isNew {
		done.Created = append(done.Created, path)
	} else {
		done.Updated = append(done.Updated, path)
	}
	return nil
}

// excludeFromGit lists the local config among the files that this clone alone ignores.
func excludeFromGit(dir string) error {
	top := git.Root(dir)
	ignored, _ := git.Output(context.Background(), dir, "check-ignore", config.LocalFileName) // It fails if none is.
	if top == "" || ignored != "" {
		return nil
	}
	_, common := git.Dirs(top)
	path := filepath.Join(common, "info", "exclude")
	rules, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if err != nil {
		return err
	}
	return disk.WriteFile(path, append(rules, "\n"+config.LocalFileName+"\n"...), 0o666)
}
