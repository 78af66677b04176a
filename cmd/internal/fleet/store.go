package fleet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/s3blob" // s3://
	"gocloud.dev/gcerrors"
)

// marker tells a store from an empty folder, such as a mount that is missing.
const marker = "vernier-store"

// store holds blobs under their digests, and under runs/ the last digest of each finished run.
type store struct {
	bucket *blob.Bucket
	// name is the URL without its options, and dir the folder of a file store.
	name, dir string
}

func openStore(ctx context.Context, address string, create bool) (*store, error) {
	s := &store{}
	scheme, rest, isURL := strings.Cut(address, "://")
	u, err := url.Parse(address)
	switch {
	case !isURL:
		err = s.openFolder(address, create)
	case scheme != "file" && scheme != "s3":
		return nil, fmt.Errorf("the store must be a file:// or an s3:// URL, not %s://", scheme)
	case err != nil:
		return nil, fmt.Errorf("the store is not a valid URL: %w", errors.Unwrap(err))
	case u.User != nil:
		return nil, errors.New(
			"the store's URL cannot hold credentials; " +
				"S3 takes them from AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, a profile or a role",
		)
	case scheme == "file" && u.Host != "" && u.Host != "localhost":
		err = s.openFolder(rest, create)
	case scheme == "file":
		err = s.openFolder(u.Path, create)
	default:
		s.name = "s3://" + u.Host + u.Path
		if s.bucket, err = blob.OpenBucket(ctx, address); err != nil {
			return nil, fmt.Errorf("the store %s: %w", s.name, err)
		}
		// The library would write a line to stderr for each object that comes without a checksum.
		var client *s3.Client
		if s.bucket.As(&client) {
			*client = *s3.New(client.Options(), func(o *s3.Options) { o.Logger = logging.Nop{} })
		}
		if prefix := strings.Trim(u.Path, "/"); prefix != "" {
			s.bucket = blob.PrefixedBucket(s.bucket, prefix+"/")
		}
	}
	if err != nil {
		return nil, s.failure(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	known, err := s.isUsed(ctx)
	if err == nil && !known && create {
		err = s.bucket.WriteAll(ctx, marker, []byte("Runs of vernier-fleet.\n"), nil)
	} else if err == nil && !known {
		err = errors.New("no pool has used it, or all that it held has expired; check --store")
	}
	if err != nil {
		return nil, errors.Join(s.failure(err), s.bucket.Close())
	}
	return s, nil
}

// isUsed reports whether a pool has used the store. A bucket's expiry takes the marker, its oldest object, first.
func (s *store) isUsed(ctx context.Context) (bool, error) {
	if marked, err := s.bucket.Exists(ctx, marker); marked || err != nil {
		return marked, err
	}
	some, _, err := s.bucket.ListPage(ctx, blob.FirstPageToken, 1, &blob.ListOptions{Prefix: "blobs/", Delimiter: "/"})
	return len(some) > 0, err
}

func (s *store) openFolder(dir string, create bool) (err error) {
	if s.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	s.name = "file://" + s.dir
	if create {
		if err := os.Mkdir(s.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	s.bucket, err = fileblob.OpenBucket(s.dir, &fileblob.Options{NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	return err
}

func (s *store) failure(err error) error { return outage("cannot use the store %s: %w", s.name, err) }

func digestOf(sum []byte) string { return "sha256:" + hex.EncodeToString(sum) }

func keyOf(digest string) (string, error) {
	digits, _ := strings.CutPrefix(digest, "sha256:")
	if raw, err := hex.DecodeString(digits); err != nil || len(raw) != sha256.Size {
		return "", fmt.Errorf("%.80q is not a digest", digest)
	}
	return "blobs/" + digits[:2] + "/" + digits, nil
}

// transferTimeout bounds a transfer, so that a store that hangs is tried again.
func transferTimeout(size int64) time.Duration {
	return time.Minute + time.Duration(size>>16)*time.Second
}

// put stores content, and returns its digest.
func (s *store) put(ctx context.Context, content io.ReadSeeker) (string, error) {
	h := sha256.New()
	size, err := io.Copy(h, content)
	if err == nil {
		_, err = content.Seek(0, io.SeekStart)
	}
	if err != nil {
		return "", err
	}
	digest := digestOf(h.Sum(nil))
	key, _ := keyOf(digest)
	return digest, s.write(ctx, key, content, size)
}

func (s *store) write(ctx context.Context, key string, content io.Reader, size int64) error {
	if s.dir != "" {
		// A write would make the folder again, where no other machine sees it.
		if used, err := s.isUsed(ctx); !used {
			return s.failure(cmp.Or(err, errors.New("it is empty, so its mount may be missing")))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout(size))
	defer cancel()
	var file *os.File
	w, err := s.bucket.NewWriter(ctx, key, &blob.WriterOptions{
		ContentType: "application/octet-stream",
		BeforeWrite: func(as func(any) bool) error { as(&file); return nil },
	})
	if err != nil {
		return s.failure(err)
	}
	if _, err = io.Copy(struct{ io.Writer }{w}, content); err == nil && file != nil {
		err = file.Sync()
	}
	if err != nil {
		// Closing then discards the blob.
		cancel()
	}
	if err := cmp.Or(err, w.Close()); err != nil {
		return s.failure(err)
	}
	return nil
}

// errMissing is in the error about a blob that the store does not have.
var errMissing = errors.New("lacks")

// get copies a blob of at most limit bytes. What it wrote is good only if it returns nil.
func (s *store) get(ctx context.Context, digest string, to io.Writer, limit int64) error {
	key, err := keyOf(digest)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout(limit))
	defer cancel()
	r, err := s.bucket.NewReader(ctx, key, nil)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return outage("the store %s %w %s; every command and worker of a pool needs the same --store",
			s.name, errMissing, digest)
	} else if err != nil {
		return s.failure(err)
	}
	defer r.Close()
	h := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, h), io.LimitReader(r, limit)); err != nil {
		return s.failure(err)
	}
	if digestOf(h.Sum(nil)) != digest {
		return fmt.Errorf("%s in the store %s is damaged: it does not match its digest", key, s.name)
	}
	return nil
}

// publish notes where a finished run ends, so that it outlives Temporal's retention.
func (s *store) publish(ctx context.Context, runID, digest string) error {
	return s.write(ctx, "runs/"+runID, strings.NewReader(digest), 0)
}

// published returns what publish noted, or "".
func (s *store) published(ctx context.Context, runID string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	raw, err := s.bucket.ReadAll(ctx, "runs/"+runID)
	if err != nil && gcerrors.Code(err) != gcerrors.NotFound {
		return "", s.failure(err)
	}
	return string(bytes.TrimSpace(raw)), nil
}
