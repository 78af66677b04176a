package workspace

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/vernier-loops/vernier/internal/boltfile"
)

const (
	cacheBucket = "stat-1"
	// fileCost is opening a file, as a number of bytes read.
	fileCost = 8 << 10
	// worthSaving is how much reading a cache must spare to pay for its writing.
	worthSaving = 4 << 20
)

// cachePath prefers a copy's own cache, which goes when the copy does.
func (t *Tree) cachePath() string {
	if isCopy(t.top) {
		return filepath.Join(t.top, ".git", copyFolder, "stat.db")
	}
	return t.options.Cache
}

// cached returns what is known of the top folder, from the stat cache at first.
func (t *Tree) cached() *folder {
	if t.root != nil {
		return t.root
	}
	t.root = &folder{}
	t.useCache(boltfile.File.View, func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte(cacheBucket))
		if b == nil {
			return nil
		}
		value := b.Get([]byte(t.top))
		if len(value) > 4 && binary.BigEndian.Uint32(value) == crc32.ChecksumIEEE(value[4:]) {
			d := decoder{rest: string(value[4:])}
			if f := d.folder(); !d.bad {
				t.root = f
			}
		}
		return nil
	})
	return t.root
}

func (t *Tree) saveCache() {
	if t.root == nil || t.learnt.Load() < worthSaving {
		return
	}
	t.learnt.Store(0)
	t.useCache(boltfile.File.Update, func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists([]byte(cacheBucket))
		if err != nil {
			return err
		}
		c := b.Cursor()
		for top, _ := c.First(); top != nil; top, _ = c.Next() {
			if _, err := os.Stat(string(top)); errors.Is(err, fs.ErrNotExist) {
				_ = c.Delete()
			}
		}
		value := appendFolder(make([]byte, 4), t.root)
		binary.BigEndian.PutUint32(value, crc32.ChecksumIEEE(value[4:]))
		return b.Put([]byte(t.top), value)
	})
}

// useCache does nothing if the cache is busy, and removes one that is damaged.
func (t *Tree) useCache(transact func(boltfile.File, func(*bolt.Tx) error) error, use func(*bolt.Tx) error) {
	path := t.cachePath()
	if path != "" &&
		errors.Is(
			transact(boltfile.File{Path: path, Wait: 20 * time.Millisecond, NoSync: true}, use), boltfile.ErrDamaged,
		) {
		_ = os.Remove(path)
	}
}

// appendFolder leaves out the folder's own stamp, so a new process lists each folder once.
func appendFolder(data []byte, f *folder) []byte {
	data = binary.AppendUvarint(data, uint64(len(f.items)))
	for i := range f.items {
		it := &f.items[i]
		data = appendText(data, it.name)
		if it.below != nil {
			data = appendFolder(append(data, 1), it.below)
			continue
		}
		data = appendText(append(data, 0), string(it.id))
		for _, n := range [...]uint64{uint64(it.stamp.ctime), uint64(it.stamp.mtime), uint64(it.stamp.size), it.stamp.inode, uint64(it.stamp.mode)} {
			data = binary.AppendUvarint(data, n)
		}
	}
	return data
}

func (d *decoder) folder() *folder {
	f := &folder{items: make([]item, min(d.number(), uint64(len(d.rest))))}
	for i := 0; i < len(f.items) && !d.bad; i++ {
		it := &f.items[i]
		if it.name = d.text(); d.number() == 1 {
			it.below = d.folder()
			continue
		}
		it.id = sum(d.text())
		it.stamp = stamp{int64(d.number()), int64(d.number()), int64(d.number()), d.number(), mode(d.number())}
	}
	return f
}
