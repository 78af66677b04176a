package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/vernier-loops/vernier/internal/boltfile"
	"github.com/vernier-loops/vernier/internal/runfolder"
)

const (
	indexBucket = "runs"
	// A row that is not stored in time is computed again, so nobody waits long.
	indexReadWait  = 250 * time.Millisecond
	indexWriteWait = 25 * time.Millisecond
)

// Index holds a row of bytes for each run. All of it can be computed from the journals.
type Index struct{ path string }

// IndexOf returns the index in a root, the folder that holds runs/. It does no I/O.
func IndexOf(root string) Index { return Index{runfolder.Root(root).Index()} }

// Rows calls each in the order of run ids, with bytes that are good until it
// returns. Every row that it sees is sound, also before an error. A damaged index is
// deleted, and the error says so. A missing one gives fs.ErrNotExist.
func (x Index) Rows(each func(runID, row []byte)) error {
	err := boltfile.File{Path: x.path, Wait: indexReadWait}.View(func(tx *bolt.Tx) error {
		rows := tx.Bucket([]byte(indexBucket))
		if rows == nil {
			return fs.ErrNotExist
		}
		return rows.ForEach(func(id, value []byte) error {
			// bbolt has checksums for its meta pages only.
			if len(value) < 4 || binary.LittleEndian.Uint32(value) != rowSum(id, value[4:]) {
				return boltfile.Damagef("a row does not match its checksum")
			}
			each(id, value[4:])
			return nil
		})
	})
	if errors.Is(err, boltfile.ErrDamaged) {
		_ = os.Remove(x.path)
	}
	if err != nil {
		return fmt.Errorf("cannot read the index %s: %w", x.path, err)
	}
	return nil
}

// Put stores rows by run id, and deletes those that are nil.
func (x Index) Put(rows map[string][]byte) error {
	// bbolt splits pages only as it commits, so keys out of order take quadratic time.
	ids := slices.Sorted(maps.Keys(rows))
	err := boltfile.File{Path: x.path, Wait: indexWriteWait, NoSync: true}.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(indexBucket))
		if err != nil {
			return err
		}
		// The ids of a loop's runs ascend.
		bucket.FillPercent = 0.95
		for _, id := range ids {
			key, row := []byte(id), rows[id]
			if row == nil {
				err = bucket.Delete(key)
			} else {
				err = bucket.Put(key, append(binary.LittleEndian.AppendUint32(nil, rowSum(key, row)), row...))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot write the index %s: %w", x.path, err)
	}
	return nil
}

// Drop deletes the index.
func (x Index) Drop() error { return os.Remove(x.path) }

func rowSum(id, row []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(id), crc32.IEEETable, row)
}
