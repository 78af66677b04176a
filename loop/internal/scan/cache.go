package scan

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/vernier-loops/vernier/internal/boltfile"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

const (
	cacheBucket = "stat-2"
	// fileCost is opening a file, as a number of bytes read.
	fileCost = 8 << 10
	// worthSaving is how much reading a cache must spare to pay for its writing.
	worthSaving = 4 << 20
	// FilesWorthCaching is that amount as a number of small files.
	FilesWorthCaching = worthSaving / fileCost
)

// Top returns what is known of the top folder, from the stat cache at first.
func (s *Scanner) Top() *Folder {
	if s.root != nil {
		return s.root
	}
	s.root = &Folder{}
	s.useCache(boltfile.File.View, func(tx *bolt.Tx) error {
		b := tx.Bucket([]byte(cacheBucket))
		if b == nil {
			return nil
		}
		value := b.Get([]byte(s.top))
		if len(value) > 4 && binary.BigEndian.Uint32(value) == crc32.ChecksumIEEE(value[4:]) {
			d := checkpoint.Decoder{Rest: string(value[4:])}
			if f := decodeFolder(&d); !d.Bad {
				s.root = f
			}
		}
		return nil
	})
	return s.root
}

// SaveCache keeps what was learnt for later processes, if that is worth the writing.
func (s *Scanner) SaveCache() {
	if s.root == nil || s.spared.Load() < worthSaving {
		return
	}
	s.spared.Store(0)
	s.useCache(boltfile.File.Update, func(tx *bolt.Tx) error {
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
		value := appendFolder(make([]byte, 4), s.root)
		binary.BigEndian.PutUint32(value, crc32.ChecksumIEEE(value[4:]))
		return b.Put([]byte(s.top), value)
	})
}

// useCache does nothing if the cache is busy, and removes one that is damaged.
func (s *Scanner) useCache(transact func(boltfile.File, func(*bolt.Tx) error) error, use func(*bolt.Tx) error) {
	if s.cache == "" {
		return
	}
	err := transact(boltfile.File{Path: s.cache, Wait: 20 * time.Millisecond, NoSync: true}, use)
	if errors.Is(err, boltfile.ErrDamaged) {
		_ = os.Remove(s.cache)
	}
}

func appendFolder(data []byte, f *Folder) []byte {
	data = binary.AppendUvarint(appendStamp(data, f.stamp), uint64(len(f.Items)))
	for i := range f.Items {
		it := &f.Items[i]
		data = checkpoint.AppendText(data, it.Name)
		if it.below != nil {
			data = appendFolder(append(data, 1), it.below)
			continue
		}
		data = appendStamp(checkpoint.AppendText(append(data, 0), string(it.id)), it.stamp)
	}
	return data
}

func appendStamp(data []byte, st Stamp) []byte {
	for _, n := range [...]uint64{uint64(st.ctime), uint64(st.mtime), uint64(st.size), st.inode, uint64(st.Mode)} {
		data = binary.AppendUvarint(data, n)
	}
	return data
}

func decodeFolder(d *checkpoint.Decoder) *Folder {
	f := &Folder{stamp: decodeStamp(d)}
	f.Items = make([]Item, min(d.Number(), uint64(len(d.Rest))))
	for i := 0; i < len(f.Items) && !d.Bad; i++ {
		it := &f.Items[i]
		it.Name = d.Text()
		if d.Number() == 1 {
			it.below = decodeFolder(d)
			continue
		}
		it.id = checkpoint.Sum(d.Text())
		it.stamp = decodeStamp(d)
	}
	return f
}

func decodeStamp(d *checkpoint.Decoder) Stamp {
	return Stamp{int64(d.Number()), int64(d.Number()), int64(d.Number()), d.Number(), checkpoint.Mode(d.Number())}
}
