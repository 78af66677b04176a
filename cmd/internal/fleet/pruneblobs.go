package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

// sharedPrefix lists the blobs that pruned runs had, and that others may have too: plans and starting points.
const sharedPrefix = "unused/"

// sharedGrace spares such a blob that was stored lately. The submit or the eval that did so may have runs yet to start.
const sharedGrace = 24 * time.Hour

// chainBlobs are the blobs of a run, the newest first.
type chainBlobs struct {
	// own are those from its request on.
	own, shared []string
	last        *layer
	// whole says that no layer is missing.
	whole bool
}

// blobsOf follows a chain as far as the store has it.
func (s *store) blobsOf(ctx context.Context, digest string) (c chainBlobs, err error) {
	list := &c.own
	for next := []string{digest}; len(next) > 0; {
		digest, next = next[0], next[1:]
		l, err := s.layer(ctx, digest)
		if errors.Is(err, errMissing) {
			return c, nil
		} else if err != nil {
			return c, err
		}
		if c.last == nil {
			c.last = l
		}
		*list = append(*list, digest)
		if l.Files != "" {
			*list = append(*list, l.Files)
		}
		if l.Parent != "" {
			next = append(next, l.Parent)
		}
		if l.Request != nil {
			list = &c.shared
		}
		if l.Request != nil && l.Request.History != "" {
			next = append(next, l.Request.History)
		}
	}
	c.whole = true
	return c, nil
}

// attributes returns those of a blob, or nil if it is missing.
func (s *store) attributes(ctx context.Context, key string) (*blob.Attributes, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := s.bucket.Attributes(ctx, key)
	if err != nil && gcerrors.Code(err) != gcerrors.NotFound {
		return nil, s.failure(err)
	}
	return found, nil
}

func (p *pruning) removeBlob(ctx context.Context, digest string) error {
	key, err := keyOf(digest)
	if err != nil {
		return err
	}
	found, err := p.store.attributes(ctx, key)
	if found == nil {
		return err
	}
	p.Bytes += found.Size
	return p.remove(ctx, key)
}

func sharedKey(digest string) string { return sharedPrefix + strings.TrimPrefix(digest, "sha256:") }

// markShared notes a blob that may go once no run has it. A later prune could not find it otherwise.
func (p *pruning) markShared(ctx context.Context, digest string) error {
	noted := p.shared[digest]
	p.shared[digest] = true
	if noted || p.Pruned.DryRun {
		return nil
	}
	return p.store.writeJSON(ctx, sharedKey(digest), struct{}{})
}

// pruneShared deletes the noted blobs that no staying run has.
func (p *pruning) pruneShared(ctx context.Context, staying map[string]string) error {
	noted, err := p.store.objects(ctx, sharedPrefix)
	if err != nil {
		return err
	}
	for _, object := range noted {
		p.shared["sha256:"+strings.TrimPrefix(object.Key, sharedPrefix)] = true
	}
	var old []string
	for _, digest := range slices.Sorted(maps.Keys(p.shared)) {
		if recent, err := p.isRecent(ctx, digest); err != nil {
			return err
		} else if !recent {
			old = append(old, digest)
		}
	}
	if len(old) == 0 {
		return nil
	}
	used, err := p.store.sharedBy(ctx, staying)
	if err != nil {
		return err
	}
	for _, digest := range old {
		// A submit may have stored it again while the runs were read.
		recent, err := p.isRecent(ctx, digest)
		if err == nil && !recent && !used[digest] {
			err = p.removeBlob(ctx, digest)
		}
		if err == nil && !recent {
			err = p.remove(ctx, sharedKey(digest))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pruning) isRecent(ctx context.Context, digest string) (bool, error) {
	key, err := keyOf(digest)
	if err != nil {
		return true, nil //nolint:nilerr // It is a note that is still being written.
	}
	found, err := p.store.attributes(ctx, key)
	return found != nil && time.Since(found.ModTime) < sharedGrace, err
}

// sharedBy returns the shared blobs of some runs, given the last digest of each or else "" for a finished one.
func (s *store) sharedBy(ctx context.Context, runs map[string]string) (map[string]bool, error) {
	ids := slices.Collect(maps.Keys(runs))
	shared := make([][]string, len(ids))
	err := inParallel(ctx, len(ids), func(ctx context.Context, i int) (err error) {
		digest := runs[ids[i]]
		if digest == "" {
			if digest, err = s.published(ctx, ids[i]); err != nil || digest == "" {
				return err
			}
		}
		chain, err := s.blobsOf(ctx, digest)
		shared[i] = chain.shared
		return err
	})
	used := map[string]bool{}
	for _, digest := range slices.Concat(shared...) {
		used[digest] = true
	}
	return used, err
}
