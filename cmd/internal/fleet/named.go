package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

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

// createJSON writes a document unless the key has one.
func (s *store) createJSON(ctx context.Context, key string, v any) error {
	raw, err := json.Marshal(v)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = s.bucket.WriteAll(ctx, key, raw, &blob.WriterOptions{IfNotExist: true})
	if err != nil && gcerrors.Code(err) != gcerrors.FailedPrecondition {
		return s.failure(err)
	}
	return nil
}

// namesIn returns the names of the documents and folders directly below a prefix, in order.
// A document's has no ".json", and a folder's no slash.
func (s *store) namesIn(ctx context.Context, prefix string) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout(0))
	defer cancel()
	options := &blob.ListOptions{Prefix: prefix, Delimiter: "/"}
	for token := blob.FirstPageToken; len(token) > 0; {
		var page []*blob.ListObject
		if page, token, err = s.bucket.ListPage(ctx, token, 1000, options); err != nil {
			return nil, s.failure(err)
		}
		for _, object := range page {
			// A folder store lists its unfinished writes too, under other endings.
			name, isDocument := strings.CutSuffix(strings.TrimPrefix(object.Key, prefix), ".json")
			if isDocument || object.IsDir {
				names = append(names, strings.TrimSuffix(name, "/"))
			}
		}
	}
	return names, nil
}

// readAllIn returns the documents directly below a prefix, in the order of their names. Unlike readAll it
// passes over none, as a sum or a list would then be wrong.
func readAllIn[T any](ctx context.Context, s *store, prefix string) ([]T, error) {
	names, err := s.namesIn(ctx, prefix)
	if err != nil {
		return nil, err
	}
	documents := make([]T, len(names))
	return documents, inParallel(ctx, len(names), func(ctx context.Context, i int) error {
		_, err := s.readJSON(ctx, prefix+names[i]+".json", &documents[i])
		return err
	})
}
