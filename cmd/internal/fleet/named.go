package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

// These are for the small objects that a store has under names, beside its blobs.

func (s *store) writeJSON(ctx context.Context, key string, v any) error {
	raw, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return s.write(ctx, key, bytes.NewReader(raw), int64(len(raw)))
}

// readJSON reports whether the key exists.
func (s *store) readJSON(ctx context.Context, key string, v any) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	raw, err := s.bucket.ReadAll(ctx, key)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return false, nil
	} else if err != nil {
		return false, s.failure(err)
	}
	if err := json.Unmarshal(raw, v); err != nil {
		return false, &damagedKey{fmt.Errorf("%s in the store %s is damaged: %w", key, s.name, err)}
	}
	return true, nil
}

type damagedKey struct{ error }

// objects lists all that begins with a prefix.
func (s *store) objects(ctx context.Context, prefix string) (all []*blob.ListObject, err error) {
	for pages := s.bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		call, cancel := context.WithTimeout(ctx, transferTimeout(0))
		object, err := pages.Next(call)
		cancel()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, s.failure(err)
		}
		all = append(all, object)
	}
}

// readAll returns the objects that begin with a prefix. It passes over any that is not whole:
// a folder lists the files that are still being written.
func readAll[T any](ctx context.Context, s *store, prefix string) (all []T, err error) {
	objects, err := s.objects(ctx, prefix)
	for _, object := range objects {
		var v T
		found, err := s.readJSON(ctx, object.Key, &v)
		if _, damaged := errors.AsType[*damagedKey](err); err != nil && !damaged {
			return nil, err
		}
		if found {
			all = append(all, v)
		}
	}
	return all, err
}

// remove deletes a key, if it exists.
func (s *store) remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.bucket.Delete(ctx, key); err != nil && gcerrors.Code(err) != gcerrors.NotFound {
		return s.failure(err)
	}
	return nil
}
