package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
)

// PruneOptions choose what a prune deletes.
type PruneOptions struct {
	// Runs, if any, are the only ones to go. Otherwise all go that ended OlderThan ago, and the clones unused since.
	Runs      []*Run
	OlderThan time.Duration
	// Dir is the folder of this machine's workers.
	Dir string
	// Discard also deletes work that exists nowhere else.
	Discard, DryRun bool
}

// Pruned says what a prune has deleted, or would.
type Pruned struct {
	DryRun  bool     `json:"dryRun"`
	Removed []string `json:"removed"`
	Spared  []Spared `json:"spared"`
	// Clones are the folders of the clones that went.
	Clones []string `json:"clones"`
	Bytes  int64    `json:"bytes"`
}

// Spared is a run that was chosen, and stays.
type Spared struct {
	RunID  string `json:"runId"`
	Reason string `json:"reason"`
	// LastCopy says that Discard would delete it.
	LastCopy bool `json:"lastCopy"`
}

// A prunedRun is what stays of a run, so that its status and its cost can still be told.
type prunedRun struct {
	Digest string `json:"digest"`
	// Last is its last layer, with no files and no text.
	Last layer `json:"last"`
}

const prunedPrefix = "pruned/"

// stubOf returns what stays of a run, if that has been pruned, and sets its Pruned.
func (s *store) stubOf(ctx context.Context, r *Run) (stub prunedRun, err error) {
	if r.Status.Finished() {
		r.Pruned, err = s.readJSON(ctx, prunedPrefix+r.RunID, &stub)
	}
	return stub, err
}

// whyUnreadable returns the error with which a run could not be read, unless the cause is that it was pruned.
func (s *store) whyUnreadable(ctx context.Context, r *Run, err error) error {
	if !errors.Is(err, errMissing) {
		return err
	}
	if _, unknown := s.stubOf(ctx, r); unknown == nil && r.Pruned {
		return fmt.Errorf("run %s was pruned, so the store has only its status and its cost", r.RunID)
	}
	return err
}

// pruning is one call of Prune.
type pruning struct {
	PruneOptions
	Pruned
	store  *store
	cutoff time.Time
	// shared has the blobs of the removed runs that other runs may use too.
	shared map[string]bool
}

// Prune deletes finished runs from the store, whichever pool they were of, and clones from this machine.
// If it is cut short, the next one finishes its work. With an error, it still says what it has deleted.
func (p *Pool) Prune(ctx context.Context, o PruneOptions) (*Pruned, error) {
	// These are asked for first: a run that ends meanwhile is in the store's list by then.
	known, err := p.list(ctx, "", Filter{Trials: true})
	if err != nil {
		return nil, err
	}
	return p.store.prune(ctx, o, known)
}

// prune is given the runs that Temporal knows.
func (s *store) prune(ctx context.Context, o PruneOptions, known []*Run) (*Pruned, error) {
	p := &pruning{PruneOptions: o, store: s, cutoff: time.Now().Add(-o.OlderThan), shared: map[string]bool{}}
	p.Pruned = Pruned{DryRun: o.DryRun, Removed: []string{}, Spared: []Spared{}, Clones: []string{}}
	// staying has the last digest of each run that stays, or "" if that is in the store.
	staying, inUse := map[string]string{}, map[string]bool{}
	for _, r := range known {
		staying[r.RunID] = r.Digest
		if r.Repository != nil && !r.Status.Finished() {
			inUse[cloneName(r.Repository.URL)] = true
		}
	}
	for _, r := range o.Runs {
		if !r.Status.Finished() {
			why := fmt.Sprintf("it is unfinished (%s); `vernier-fleet cancel %s` ends it", r.Status, r.RunID)
			p.Spared = append(p.Spared, Spared{RunID: r.RunID, Reason: why})
		}
	}
	finished, err := s.objects(ctx, "runs/")
	if err != nil {
		return nil, err
	}
	for _, object := range finished {
		id := strings.TrimPrefix(object.Key, "runs/")
		staying[id] = ""
		if !p.chooses(id, object.ModTime) {
			continue
		}
		removed, err := p.pruneRun(ctx, id)
		if err != nil {
			return &p.Pruned, fmt.Errorf("run %s: %w", id, err)
		}
		if removed {
			delete(staying, id)
		}
	}
	if err := p.pruneShared(ctx, staying); err != nil || len(o.Runs) > 0 {
		return &p.Pruned, err
	}
	if err := p.pruneWorkerEntries(ctx); err != nil {
		return &p.Pruned, err
	}
	return &p.Pruned, p.pruneClones(inUse)
}

func (p *pruning) chooses(runID string, ended time.Time) bool {
	if len(p.Runs) > 0 {
		return slices.ContainsFunc(p.Runs, func(r *Run) bool { return r.RunID == runID })
	}
	// A folder also lists the files that are still being written.
	return !ended.After(p.cutoff) && !strings.HasSuffix(runID, ".tmp")
}

// pruneRun deletes a finished run, unless it is to be spared.
func (p *pruning) pruneRun(ctx context.Context, id string) (removed bool, err error) {
	digest, err := p.store.published(ctx, id)
	if err != nil || digest == "" {
		return false, err
	}
	chain, err := p.store.blobsOf(ctx, digest)
	if err != nil {
		return false, err
	}
	begun, err := p.store.readJSON(ctx, prunedPrefix+id, &prunedRun{})
	if err != nil {
		return false, err
	}
	// A run that has lost a layer, as to a bucket's expiry, cannot be pulled any more.
	if !begun && chain.whole && !p.Discard {
		why, err := p.store.onlyHere(ctx, id, digest, chain.last)
		if why != "" {
			p.Spared = append(p.Spared, Spared{RunID: id, Reason: why, LastCopy: true})
		}
		if err != nil || why != "" {
			return false, err
		}
	}
	own, err := p.withClaimed(ctx, id, chain.own)
	if err != nil {
		return false, err
	}
	for _, digest := range chain.shared {
		if err := p.markShared(ctx, digest); err != nil {
			return false, err
		}
	}
	if !begun && !p.Pruned.DryRun {
		stub := newStub(digest, chain.last)
		// What cannot be read any more is not counted.
		givenUp, _ := p.store.givenUp(ctx, id, digest)
		for _, g := range givenUp {
			stub.Last.Result.Spent = stub.Last.Result.Spent.Plus(g.Spent)
		}
		if err := p.store.writeJSON(ctx, prunedPrefix+id, stub); err != nil {
			return false, err
		}
	}
	// The oldest go first, so that the rest can still be found.
	for _, digest := range slices.Backward(own) {
		if err := p.removeBlob(ctx, digest); err != nil {
			return false, err
		}
	}
	if err := p.removeKeys(ctx, id); err != nil {
		return false, err
	}
	p.Removed = append(p.Removed, id)
	return true, nil
}

// withClaimed adds to a run's own blobs, the newest first, those that only its claims lead to.
func (p *pruning) withClaimed(ctx context.Context, id string, own []string) ([]string, error) {
	claims, err := p.store.claims(ctx, id)
	for _, c := range claims {
		side, err := p.store.blobsOf(ctx, c.Report.Digest)
		if err != nil {
			return nil, err
		}
		side.own = slices.DeleteFunc(side.own, func(digest string) bool { return slices.Contains(own, digest) })
		own = append(side.own, own...)
	}
	return own, err
}

func (p *pruning) removeKeys(ctx context.Context, id string) error {
	var keys []string
	for _, prefix := range []string{claimsOf(id), notesKey(id), "live/" + id + "/"} {
		objects, err := p.store.objects(ctx, prefix)
		if err != nil {
			return err
		}
		for _, object := range objects {
			keys, p.Bytes = append(keys, object.Key), p.Bytes+object.Size
		}
	}
	for _, key := range append(keys, pulledKey(id), "runs/"+id) {
		if err := p.remove(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

func (p *pruning) remove(ctx context.Context, key string) error {
	if p.Pruned.DryRun {
		return nil
	}
	return p.store.remove(ctx, key)
}

// pruneWorkerEntries deletes the entries that killed workers have left.
func (p *pruning) pruneWorkerEntries(ctx context.Context) error {
	objects, err := p.store.objects(ctx, "workers/")
	for _, object := range objects {
		if time.Since(object.ModTime) > time.Hour {
			if err := p.remove(ctx, object.Key); err != nil {
				return err
			}
		}
	}
	return err
}

func newStub(digest string, last *layer) prunedRun {
	stub := prunedRun{Digest: digest}
	if last == nil || last.Result == nil {
		return stub
	}
	r := last.Result
	stub.Last = layer{Commit: last.Commit, Push: last.Push, Result: &loop.Result{
		RunID: r.RunID, LoopID: r.LoopID, LoopVersion: r.LoopVersion, Status: r.Status,
		Spent: r.Spent, Changed: r.Changed, Repository: r.Repository,
	}}
	stub.Last.Result.Failed, stub.Last.Result.Decision.Kind = r.Failed, r.Decision.Kind
	return stub
}

// hasChanges reports whether a run that has begun has changed a file or made a commit.
func hasChanges(last *layer) bool {
	r := last.Result
	return r.Changed > 0 || last.Commit != "" && r.Repository != nil && last.Commit != r.Repository.Commit
}

// onlyHere says what work of a finished run is nowhere but in the store, or returns "".
func (s *store) onlyHere(ctx context.Context, id, digest string, last *layer) (string, error) {
	var mark pulledMark
	pulled, err := s.readJSON(ctx, pulledKey(id), &mark)
	if err != nil {
		return "", err
	}
	givenUp, err := s.givenUp(ctx, id, digest)
	switch r := last.Result; {
	case err != nil || r == nil:
		return "", err
	case len(givenUp) > mark.GivenUp:
		return "it has work that a worker gave up, and that was not pulled", nil
	case pulled:
		return "", nil
	case hasChanges(last) && !last.pushed():
		return "its changes were neither pulled nor pushed", nil
	case len(r.Artifacts) > 0:
		return "its artifacts were not pulled", nil
	}
	m, err := (&Pool{store: s}).Mirror()
	if err != nil {
		return "", err
	}
	defer m.Close()
	found := map[string]bool{}
	err = m.local.load(ctx, digest, func(name string) bool {
		if within(name, partRun+"/"+runfolder.SavedName) {
			found["changes that it undid"] = true
		} else if name == partExtra+"/"+memoryFile {
			found["rules that it remembered"] = true
		}
		return false
	})
	if err != nil || len(found) == 0 {
		return "", err
	}
	return "the " + strings.Join(slices.Sorted(maps.Keys(found)), " and the ") + " were not pulled", nil
}
