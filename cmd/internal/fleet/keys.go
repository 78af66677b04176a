package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
)

// The store's keys that are no blobs hold small JSON documents. docs/formats.md lists them.

func (s *store) writeJSON(ctx context.Context, key string, v any) error {
	raw, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return s.write(ctx, key, bytes.NewReader(raw), int64(len(raw)))
}

// createJSON writes a document unless the key has one.
func (s *store) createJSON(ctx context.Context, key string, v any) error {
	raw, err := json.Marshal(v)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout(0))
	defer cancel()
	err = s.bucket.WriteAll(ctx, key, raw, &blob.WriterOptions{IfNotExist: true})
	if err != nil && gcerrors.Code(err) != gcerrors.FailedPrecondition {
		return s.failure(err)
	}
	return nil
}

// readJSON leaves v as it is if the key has no document.
func (s *store) readJSON(ctx context.Context, key string, v any) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout(0))
	defer cancel()
	raw, err := s.bucket.ReadAll(ctx, key)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return false, nil
	} else if err != nil {
		return false, s.failure(err)
	}
	if err := json.Unmarshal(raw, v); err != nil {
		return false, fmt.Errorf("%s in the store %s is damaged: %w", key, s.name, err)
	}
	return true, nil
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

// readAllIn returns the documents directly below a prefix, in the order of their names.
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
