package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	copier "github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// GivenUp is what a worker stored of a run after another had gone on with it.
type GivenUp struct {
	Worker string `json:"worker"`
	Step   string `json:"step,omitempty"`
	// Spent has the cost and the tokens that the run's journal lacks.
	Spent loop.Spent `json:"spent"`
	// Saved is the folder in a pulled run that has its patches and its logs.
	Saved string `json:"saved"`

	// digest is its last layer, and parted the last that it shares with the run.
	digest, parted string
}

// givenUp returns the work in a run's claims that the chain up to digest lacks.
func (s *store) givenUp(ctx context.Context, runID, digest string) (all []GivenUp, err error) {
	claims, err := s.claims(ctx, runID)
	// The run can still take a claim that goes on from where it stands.
	claims = slices.DeleteFunc(claims, func(c claim) bool {
		return c.Report.Queue != "" || c.Report.Digest == digest || slices.Contains(c.From, digest)
	})
	if err != nil || len(claims) == 0 {
		return nil, err
	}
	// spentAt has what the run had spent at each of its layers.
	spentAt := map[string]loop.Spent{}
	for at := digest; at != ""; {
		l, err := s.layer(ctx, at)
		if err != nil {
			return nil, err
		}
		if l.Result == nil {
			break
		}
		spentAt[at], at = l.Result.Spent, l.Parent
	}
	for _, c := range claims {
		g := GivenUp{Worker: c.Worker, Step: c.Report.Step, digest: c.Report.Digest}
		for _, from := range c.From {
			if _, shared := spentAt[from]; shared {
				g.parted = from
			}
		}
		if _, taken := spentAt[g.digest]; taken || g.parted == "" {
			continue
		}
		l, err := s.layer(ctx, g.digest)
		if err != nil {
			return nil, err
		}
		if l.Result == nil {
			return nil, fmt.Errorf("the stored run is damaged: %s has no result", g.digest)
		}
		before, after := spentAt[g.parted], l.Result.Spent
		g.Spent = loop.Spent{USD: after.USD - before.USD, Tokens: after.Tokens - before.Tokens}
		g.Saved = fmt.Sprintf("%s/given-up-%.8s", runfolder.SavedName, strings.TrimPrefix(g.digest, "sha256:"))
		all = append(all, g)
	}
	return all, nil
}

// save gives a copy of the run the patch and the logs of each attempt that was given up.
func (g GivenUp) save(ctx context.Context, run *runCopy, base *loop.Project) error {
	c := &runCopy{store: run.store, dir: run.path("given-up", filepath.Base(g.Saved))}
	wanted := func(name string) bool { return within(name, partRun) || within(name, partPlan) }
	if err := c.load(ctx, g.parted, wanted); err != nil {
		return err
	}
	follower := journal.Follow(c.folder().Journal())
	if _, err := follower.Next(); err != nil {
		return err
	}
	if err := c.load(ctx, g.digest, wanted); err != nil {
		return err
	}
	records, err := follower.Next()
	if err != nil {
		return err
	}
	project, to := c.project(base), run.folder().Path(g.Saved)
	if err := project.Unpack(c.request.RunID, c.path(partPlan)); err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, r := range records {
		if r.Result != nil {
			for _, e := range r.Result.Evidence {
				if name := filepath.Base(e.Path); name == e.Path && filepath.IsLocal(name) {
					err = errors.Join(err, copier.Copy(c.folder().Path(name), filepath.Join(to, name)))
				}
			}
		}
		if r.Effects != nil && len(r.Effects.Observation.Changed) > 0 {
			err = errors.Join(err, writePatch(project, c.request.RunID, r.Address, to))
		}
	}
	if _, missing := os.Stat(c.folder().Artifacts()); missing == nil {
		err = errors.Join(err, copier.Copy(c.folder().Artifacts(), filepath.Join(to, runfolder.ArtifactsName)))
	}
	return err
}

// writePatch writes what an attempt changed to a file in dir.
func writePatch(project *loop.Project, runID, address, dir string) error {
	name := strings.NewReplacer("/", "_", "#", "-").Replace(address) + ".patch"
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	return errors.Join(project.Diff(file, runID, address), file.Close())
}
