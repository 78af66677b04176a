package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

func blobsIn(p *Pool) []string {
	blobs, _ := filepath.Glob(filepath.Join(p.store.dir, "blobs", "*", "*"))
	return blobs
}

func age(t *testing.T, paths ...string) {
	for _, path := range paths {
		check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*sharedGrace)))
	}
}

func prune(t *testing.T, p *Pool, o PruneOptions, known ...*Run) *Pruned {
	t.Helper()
	pruned, err := p.store.prune(t.Context(), o, known)
	check(t, err)
	return pruned
}

func TestAPruneSparesWorkUntilItIsPulled(t *testing.T) {
	p, r, project := storedPool(t)
	all := len(blobsIn(p))
	age(t, blobsIn(p)...)
	if got := prune(t, p, PruneOptions{}); len(got.Spared) != 1 || !got.Spared[0].LastCopy || len(blobsIn(p)) != all {
		t.Fatalf("before the pull: %+v", got)
	}
	_, err := p.Pull(t.Context(), r, project, "")
	check(t, err)
	if got := prune(t, p, PruneOptions{OlderThan: time.Hour}); len(got.Removed) > 0 {
		t.Fatalf("a run that has just ended: %+v", got)
	}
	dry := prune(t, p, PruneOptions{DryRun: true})
	if len(dry.Removed) != 1 || len(blobsIn(p)) != all {
		t.Fatalf("a dry run: %+v", dry)
	}
	if got := prune(t, p, PruneOptions{}); got.Bytes != dry.Bytes || len(blobsIn(p)) > 0 {
		t.Errorf("after the pull: %+v, with %d blobs left", got, len(blobsIn(p)))
	}

	r, err = p.describeStored(t.Context(), storedRun)
	check(t, err)
	_, err = p.Pull(t.Context(), r, project, "")
	if r.Status != journal.Done || !r.Pruned || !strings.Contains(fmt.Sprint(err), "was pruned") {
		t.Errorf("the run is then %s, and a pull gives: %v", r.Status, err)
	}
}

func TestAPruneKeepsAPlanThatAnotherRunMayNeed(t *testing.T) {
	p, r, _ := storedPool(t)
	chain, err := p.store.blobsOf(t.Context(), r.Digest)
	check(t, err)
	digest, err := p.store.putLayer(t.Context(), layer{Parent: chain.shared[0], Request: &runRequest{RunID: "other"}})
	check(t, err)
	isWhole := func() bool {
		_, err := p.store.chain(t.Context(), "", digest)
		return err == nil
	}
	// A submit may be about to queue it.
	if got := prune(t, p, PruneOptions{Discard: true}); len(got.Removed) != 1 || !isWhole() {
		t.Fatalf("with a plan that was just stored: %+v", got)
	}
	age(t, blobsIn(p)...)
	if prune(t, p, PruneOptions{Discard: true}, &Run{RunID: "other", Status: Queued, Digest: digest}); !isWhole() {
		t.Fatal("a queued run has lost its plan")
	}
	check(t, p.store.publish(t.Context(), "other", digest))
	if prune(t, p, PruneOptions{}); len(blobsIn(p)) > 0 {
		t.Errorf("%d blobs are left after the last run", len(blobsIn(p)))
	}
}

func TestAPruneThatWasCutShortIsFinishedByTheNext(t *testing.T) {
	for gone := range 4 {
		p, r, _ := storedPool(t)
		chain, err := p.store.blobsOf(t.Context(), r.Digest)
		check(t, err)
		check(t, p.store.writeJSON(t.Context(), prunedPrefix+storedRun, newStub(r.Digest, chain.last)))
		for _, digest := range chain.own[len(chain.own)-gone:] {
			key, _ := keyOf(digest)
			check(t, p.store.remove(t.Context(), key))
		}
		if got := prune(t, p, PruneOptions{}); len(got.Removed) != 1 || len(blobsIn(p)) != len(chain.shared) {
			t.Errorf("with %d blobs gone: %+v, and %d are left", gone, got, len(blobsIn(p)))
		}
	}
}

func TestAPruneTakesOnlyClonesThatNoRunNeeds(t *testing.T) {
	p, _, _ := storedPool(t)
	dir := t.TempDir()
	c := &clones{dir: filepath.Join(dir, "1", "clones")}
	made := map[string]string{}
	for _, url := range []string{"idle", "recent", "borrowed", "parked", "fetching"} {
		clone, err := c.with(t.Context(), url, func(dir string) error { return os.Mkdir(dir, 0o700) })
		check(t, err)
		if made[url] = clone; url != "recent" {
			age(t, clone, clone+cloneLockSuffix)
		}
	}
	copyDir := filepath.Join(dir, "1", "work", "run")
	check(t, os.MkdirAll(copyDir, 0o700))
	check(t, os.WriteFile(filepath.Join(copyDir, borrowsFile), []byte(cloneName("borrowed")), 0o600))
	parked := &Run{RunID: "parked", Status: journal.NeedsHuman, Repository: &journal.Repository{URL: "parked"}}
	_, err := c.with(t.Context(), "fetching", func(clone string) error {
		age(t, clone+cloneLockSuffix)
		prune(t, p, PruneOptions{Dir: dir, OlderThan: time.Hour}, parked)
		return nil
	})
	check(t, err)
	for url, clone := range made {
		if _, err := os.Stat(clone); errors.Is(err, os.ErrNotExist) != (url == "idle") {
			t.Errorf("the %s clone: %v", url, err)
		}
	}
}

func TestAPushSavesOnlyWhatItsBranchHas(t *testing.T) {
	p, r, _ := storedPool(t)
	last, err := p.store.layer(t.Context(), r.Digest)
	check(t, err)
	pushed := layer{Parent: r.Digest, Result: last.Result, Commit: last.Commit, Push: &Push{Branch: "work"}}
	digest, err := p.store.putLayer(t.Context(), pushed)
	check(t, err)
	check(t, p.store.publish(t.Context(), storedRun, digest))
	got := prune(t, p, PruneOptions{})
	if len(got.Spared) != 1 || got.Spared[0].Reason != "the rules that it remembered were not pulled" {
		t.Errorf("got %+v", got)
	}
}
