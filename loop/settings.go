package loop

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/foldersum"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// pinSettings stores the user's settings for each executor that is not among have, and returns their digests.
// A resume may turn to any executor, and by then a step could have changed its settings. So those that the plan
// does not need are pinned too, if they are installed and can be read.
func (r *Run) pinSettings(pl *Plan, source string, have map[string]string) (map[string]string, error) {
	digests := map[string]string{}
	if !slices.ContainsFunc(pl.Steps, func(s *Step) bool { return s.Kind == spec.Agent }) {
		return digests, nil
	}
	needed := map[string]bool{}
	for _, s := range pl.Steps {
		for _, id := range append([]string{s.Resolved}, s.Fallbacks...) {
			name, _ := r.project.splitModel(id)
			needed[name] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.project.Executors)) {
		pinner, ok := r.project.Executors[id].(executor.Pinner)
		if !ok || have[id] != "" || !needed[id] && (pl.options.NoPark || pl.locate(id) != nil) {
			continue
		}
		dir := filepath.Join(r.dir, runfolder.SettingsName(id))
		digest, err := pinInto(dir, pinner, source)
		switch {
		case err == nil:
			digests[id] = digest
		case needed[id]:
			return nil, fmt.Errorf("executor %q: %w", id, err)
		default:
			// If a resume turns to it, it is pinned then, and the fault is reported.
			_ = os.RemoveAll(dir)
		}
	}
	return digests, nil
}

func pinInto(dir string, pinner executor.Pinner, source string) (digest string, err error) {
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if err := pinner.Pin(source, dir); err != nil {
		return "", err
	}
	sum, err := foldersum.Of(dir)
	return sum.Digest, err
}

// checkSettings says why the settings that a run has pinned in dir for an executor cannot be trusted.
func checkSettings(dir, id, want string) error {
	path := filepath.Join(dir, runfolder.SettingsName(id))
	digest, err := foldersum.Digest(path)
	if err == nil && digest != want {
		err = errors.New("they no longer match the digest in the journal")
	}
	if err != nil {
		return fmt.Errorf("the settings that the run pinned for executor %q, in %s, are damaged: %w", id, path, err)
	}
	return nil
}

// takeSettings gives an origin those of its run's pinned settings that are whole. A tree in mid-run may hold
// settings that a step has planted, so a new run must not pin its own from there.
func (o *Origin) takeSettings() {
	o.kept.Settings = map[string]string{}
	for id, digest := range o.run.state.Settings {
		if checkSettings(o.dir, id, digest) == nil {
			o.kept.Settings[id] = digest
			o.kept.Files[runfolder.SettingsName(id)] = runfolder.SettingsName(id)
		}
	}
}

// usePinnedSettings gives the attempt the user's settings as the run found them.
func (a *agent) usePinnedSettings(id string) *executor.Failure {
	digest := a.driver.state.Settings[id]
	if digest == "" {
		return nil
	}
	if err := checkSettings(a.driver.dir, id, digest); err != nil {
		return &executor.Failure{
			Class: executor.Setup, Message: err.Error(),
			Advice: "an earlier step may have changed them; `vernier fork` goes on with your settings as they are now",
		}
	}
	a.request.Pinned = filepath.Join(a.driver.dir, runfolder.SettingsName(id))
	return nil
}

// sourceOf returns the user's own folder that a run's workdir stands for.
func sourceOf(meta *journal.Meta, workdir string) string {
	source := meta.Source
	if meta.Worktree != nil {
		source = meta.Worktree.Repository
	}
	if _, err := os.Stat(source); err != nil {
		return workdir
	}
	// The workdir may lie below the top of its tree.
	if below, err := filepath.Rel(git.Root(workdir), workdir); err == nil && git.Root(source) == source {
		return filepath.Join(source, below)
	}
	return source
}
