package boltfile

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"os"

	bolt "go.etcd.io/bbolt"
)

// Offsets in version 2 of bbolt's file format.
const (
	pageHeader     = 16
	branchElement  = 16
	elementChild   = 8
	leafElement    = 16
	bucketHeader   = 16
	metaSize       = 56
	freelistInMeta = 32
)

// checkPages finds the damage that no recover could catch: bbolt follows a page
// that leads back to itself, or frees one that claims to be terabytes long, until
// memory runs out. Its own Check panics on a goroutine of its own.
func checkPages(tx *bolt.Tx, file *os.File, size int64) error {
	if size < tx.Size() {
		return Damagef("it was cut to %d of its %d bytes", size, tx.Size())
	}
	pageSize := int64(tx.DB().Info().PageSize)
	seen := make([]bool, tx.Size()/pageSize)
	read := func(page uint64, offset, length int) ([]byte, error) {
		b := make([]byte, length)
		_, err := file.ReadAt(b, int64(page)*pageSize+int64(offset))
		return b, err
	}
	var visit func(id uint64) error
	visit = func(id uint64) error {
		const branch = 1
		if id >= uint64(len(seen)) || seen[id] {
			return Damagef("a link to page %d is wrong", id)
		}
		seen[id] = true
		head, err := read(id, 0, pageHeader)
		if err != nil {
			return err
		}
		order := binary.NativeEndian
		flags, count, overflow := order.Uint16(head[8:]), int(order.Uint16(head[10:])), uint64(order.Uint32(head[12:]))
		if order.Uint64(head) != id || id+overflow >= uint64(len(seen)) {
			return Damagef("page %d has a wrong header", id)
		}
		if flags != branch {
			return nil
		}
		if int64(pageHeader+count*branchElement) > int64(overflow+1)*pageSize {
			return Damagef("page %d has a wrong count", id)
		}
		elements, err := read(id, pageHeader, count*branchElement)
		for i := 0; i < count && err == nil; i++ {
			err = visit(order.Uint64(elements[i*branchElement+elementChild:]))
		}
		return err
	}

	// If one of its two meta pages is wrong, bbolt uses the other, and may silently lose a transaction.
	var freelist uint64
	for page := range 2 {
		meta, err := read(uint64(page), pageHeader, metaSize+8)
		if err != nil {
			return err
		}
		sum := fnv.New64a()
		sum.Write(meta[:metaSize])
		if sum.Sum64() != binary.NativeEndian.Uint64(meta[metaSize:]) {
			return Damagef("page %d does not match its checksum", page)
		}
		if page == tx.ID()%2 {
			freelist = binary.NativeEndian.Uint64(meta[freelistInMeta:])
		}
	}
	root := uint64(tx.Cursor().Bucket().Root())
	if err := cmp.Or(visit(freelist), visit(root)); err != nil {
		return err
	}
	page, err := read(root, 0, int(pageSize))
	if err != nil {
		return err
	}
	if !soundLeaf(page, soundBucket) {
		return Damagef("its list of buckets is wrong")
	}
	return tx.ForEach(func(name []byte, b *bolt.Bucket) error {
		if b == nil {
			return Damagef("a bucket is lost")
		}
		if b.Root() == 0 {
			return nil
		}
		return visit(uint64(b.Root()))
	})
}

// soundLeaf reports whether a page is a leaf that holds all of its values, each of them sound.
func soundLeaf(page []byte, sound func(value []byte) bool) bool {
	const leaf = 2
	order := binary.NativeEndian
	if len(page) < pageHeader || order.Uint16(page[8:]) != leaf {
		return false
	}
	for i := range int(order.Uint16(page[10:])) {
		element := page[pageHeader+i*leafElement:]
		if len(element) < leafElement {
			return false
		}
		start := uint64(order.Uint32(element[4:])) + uint64(order.Uint32(element[8:]))
		end := start + uint64(order.Uint32(element[12:]))
		if end > uint64(len(element)) || !sound(element[start:end]) {
			return false
		}
	}
	return true
}

// soundBucket looks into a bucket that is small enough to have its page inline.
// bbolt copies that to the heap, where reading past its end raises no fault.
func soundBucket(value []byte) bool {
	return len(value) >= bucketHeader &&
		(binary.NativeEndian.Uint64(value) != 0 || soundLeaf(value[bucketHeader:], func([]byte) bool { return true }))
}
