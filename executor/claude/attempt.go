package claude

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/disk"
)

// attempt is a turn, and the part of the user's set-up that applies to it.
type attempt struct {
	*adapter.Turn
	setup
	in       folders
	starters []serverStarter
}

// newAttempt takes the set-up that the run has pinned, or today's if there is none.
func newAttempt(t *adapter.Turn) (*attempt, error) {
	a := &attempt{Turn: t, in: folders{t.Home(homeVariable, ".claude"), t.Source}}
	if err := a.load(); err != nil {
		return nil, err
	}
	a.Files = slices.DeleteFunc(a.Files, func(f settingsFile) bool {
		return !disk.Within(t.Dir, filepath.Join(t.Workdir, f.Dir))
	})
	for _, f := range a.Files {
		if f.Fault != "" {
			return nil, fmt.Errorf("%s, and start a new run", f.Fault)
		}
		if err := f.restoreCredentials(a.in.path(f)); err != nil {
			return nil, err
		}
	}
	login := settingsFile{Origin: inHome, Path: "settings.json", Dir: "."}
	if err := adapter.ReadSettings(a.in.path(login), &login.Values); err != nil {
		return nil, err
	}
	maps.DeleteFunc(login.Values, func(key string, _ any) bool { return !isLoginKey(key) })
	a.Files = slices.Insert(a.Files, 0, login)
	return a, nil
}

func (a *attempt) load() error {
	if a.Pinned == "" {
		s, err := pinSetup(a.in, a.Inherits)
		a.setup = *s
		return err
	}
	raw, err := os.ReadFile(filepath.Join(a.Pinned, pinnedFile))
	if err == nil {
		err = json.Unmarshal(raw, &a.setup)
	}
	if err != nil {
		return fmt.Errorf("cannot read the settings that the run began with: %w", err)
	}
	return nil
}

// roots returns the folder that a file applies in: in the step's tree and, if that is another, in the user's own.
func (a *attempt) roots(f settingsFile) []string {
	return slices.Compact([]string{filepath.Join(a.Workdir, f.Dir), filepath.Join(a.Source, f.Dir)})
}
