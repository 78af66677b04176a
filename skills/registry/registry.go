// Package registry installs skills from git repositories, and pins them in vernier.lock.
// It takes their bytes from git's objects, and runs nothing that a source holds.
package registry

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/skills"
)

// Registry is a project's lock file and the cache that holds its skills.
type Registry struct {
	// Lock is the path of the lock file, which need not exist.
	Lock string
	// Cache is an absolute folder. Skills lie in it by digest, so projects can share one.
	Cache string
	// Lenient is as in skills.Sources.
	Lenient bool
}

// Locked returns the registry tier, for skills.Sources. It reads only the lock file:
// a skill is compared with its digest when it is used.
func (r Registry) Locked() ([]skills.Locked, error) {
	entries, err := r.Entries()
	var locked []skills.Locked
	for _, e := range entries {
		locked = append(locked, skills.Locked{Dir: r.dirOf(e), Digest: e.Digest})
	}
	return locked, err
}

func (r Registry) dirOf(e Entry) string {
	return filepath.Join(r.Cache, strings.TrimPrefix(e.Digest, "sha256:"), e.Name)
}

func (r Registry) cached(e Entry) bool {
	digest, _ := skills.Digest(r.dirOf(e))
	return digest == e.Digest
}

// install moves a staged folder, which has e's digest, into the cache. It must run exclusively.
func (r Registry) install(e Entry, staged string) error {
	if r.cached(e) {
		return nil
	}
	dir := r.dirOf(e)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	return os.Rename(staged, dir)
}

// Sync makes the cache hold exactly the bytes that the lock file names, and returns the skills that were
// missing or changed. It goes on past a skill that it cannot restore, and never changes the lock file.
func (r Registry) Sync(ctx context.Context) (restored []Entry, err error) {
	entries, err := r.Entries()
	entries = slices.DeleteFunc(entries, r.cached)
	if len(entries) == 0 {
		return nil, err
	}
	s, err := r.newStage()
	if err != nil {
		return nil, err
	}
	defer s.Close()
	var faults []error
	for _, e := range entries {
		staged, err := s.retrieve(ctx, e)
		if err == nil {
			err = r.exclusively(func() error { return r.install(e, staged) })
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("skill %q: %w", e.Name, err))
		} else {
			restored = append(restored, e)
		}
	}
	return restored, errors.Join(faults...)
}

// retrieve stages exactly the bytes that e names.
func (s *stage) retrieve(ctx context.Context, e Entry) (string, error) {
	rev, err := s.fetch(ctx, e.Source, e.Commit)
	if err != nil {
		return "", fmt.Errorf("%w\nif the source has dropped that commit, "+
			"`vernier skills update %s` shows what it has now", err, e.Name)
	}
	dir, err := s.extract(ctx, rev, e.Path, e.Name)
	if err != nil {
		return "", err
	}
	digest, err := skills.Digest(dir)
	if err == nil && digest != e.Digest {
		err = fmt.Errorf("refused: its digest at commit %s is %s, which does not match %s in %s; "+
			"find out who changed that file", e.Commit, digest, e.Digest, s.Lock)
	}
	return dir, err
}

// Remove takes skills out of the lock file, all or none, and returns them. Their
// files stay in the cache, where other projects may be using them.
func (r Registry) Remove(names ...string) (removed []Entry, err error) {
	err = r.exclusively(func() error {
		entries, err := r.Entries()
		if err != nil {
			return err
		}
		if removed, err = r.pick(entries, names); err != nil || len(removed) == 0 {
			return err
		}
		return r.write(slices.DeleteFunc(entries, func(e Entry) bool { return slices.Contains(names, e.Name) }))
	})
	return removed, err
}

// pick returns the named entries, each of which must exist.
func (r Registry) pick(entries []Entry, names []string) (picked []Entry, err error) {
	var known []string
	for _, e := range entries {
		known = append(known, e.Name)
		if slices.Contains(names, e.Name) {
			picked = append(picked, e)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, errors.New(
				strings.TrimSpace(fmt.Sprintf("%s has no skill %q. %s", r.Lock, name, suggest.DidYouMean(name, known))))
		}
	}
	return picked, nil
}
