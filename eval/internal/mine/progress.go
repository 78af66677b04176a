package mine

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
)

// A verdict is what is known of a commit whose tests have run. With no Reason, it gives a case.
type verdict struct {
	Reason Reason `json:"reason,omitempty"`
	Output string `json:"output,omitempty"`
	// Task is what the executor Author wrote.
	Author string `json:"author,omitempty"`
	Task   string `json:"task,omitempty"`
}

// progress stores a verdict for each commit. It is a cache: what is lost or cannot be read is worked out again.
type progress struct {
	// verdicts is a folder for one way of running the tests, and written has an empty file for each suite's sum.
	verdicts, written string
}

func progressOf(project *loop.Project, o Options) *progress {
	root := runfolder.Root(project.Root()).Cases()
	setup := cmp.Or(o.Setup, project.Trees.Setup)
	way := fmt.Appendf(nil, "%q %q %q %q %q %s", project.Dir, o.Test, setup, project.Trees.Copy, o.TestFiles, o.Timeout)
	return &progress{verdicts: filepath.Join(root, sum(way)), written: filepath.Join(root, "written")}
}

func sum(data []byte) string { return fmt.Sprintf("%.12x", sha256.Sum256(data)) }

func (p *progress) open(project *loop.Project, again bool) error {
	if err := project.MakeRoot(); err != nil {
		return err
	}
	if again {
		if err := p.forget(); err != nil {
			return err
		}
	}
	return errors.Join(os.MkdirAll(p.verdicts, 0o700), os.MkdirAll(p.written, 0o700))
}

func (p *progress) forget() error { return disk.RemoveAll(p.verdicts) }

func (p *progress) read(commit string) (v verdict, known bool) {
	raw, err := os.ReadFile(filepath.Join(p.verdicts, commit+".json"))
	if err != nil || json.Unmarshal(raw, &v) != nil {
		return verdict{}, false
	}
	return v, true
}

func (p *progress) write(commit string, v verdict) error {
	raw, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(p.verdicts, commit+".json"), raw, 0o600)
}

// mayReplace refuses a file that holds anything but an unedited suite of ours.
func (p *progress) mayReplace(file string) error {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return nil
	}
	if err != nil {
		return fmt.Errorf("the suite cannot go there: %w", err)
	}
	if _, err := os.Stat(filepath.Join(p.written, sum(text))); err != nil {
		return fmt.Errorf("%s exists, and is not as `vernier cases` wrote it; remove it, or name another file", file)
	}
	return nil
}

// replace writes a suite, unless someone has edited the file in the meantime.
func (p *progress) replace(file string, text []byte) error {
	if err := p.mayReplace(file); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(p.written, sum(text)), nil, 0o600); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	return disk.WriteFile(file, text, 0o666)
}
