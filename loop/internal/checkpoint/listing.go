package checkpoint

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
)

// An Entry is one name in a listing.
type Entry struct {
	Name string
	Version
}

// ByName orders entries.
func ByName(a, b Entry) int { return strings.Compare(a.Name, b.Name) }

// A shard is a short listing, or a long one split by the hash of each name, so
// that one new file in a large folder stores a few small shards.
type shard struct {
	entries []Entry // sorted; in a split shard, one for each part
	split   bool
}

const (
	maxShard = 48
	partBits = 4
	parts    = 1 << partBits
	maxSplit = 32 / partBits
)

func partOf(name string, depth int) uint32 {
	return crc32.ChecksumIEEE([]byte(name)) >> (depth * partBits) % parts
}

// PutListing stores entries, which are sorted by name.
func (s *Store) PutListing(entries []Entry) (Sum, error) { return s.putShard(entries, 0) }

func (s *Store) putShard(entries []Entry, depth int) (Sum, error) {
	if len(entries) == 0 {
		return "", nil
	}
	data := append(make([]byte, 0, 48*min(len(entries), maxShard)), 'L')
	if len(entries) > maxShard && depth < maxSplit {
		var groups [parts][]Entry
		for _, e := range entries {
			n := partOf(e.Name, depth)
			groups[n] = append(groups[n], e)
		}
		data[0], entries = 'S', make([]Entry, parts)
		for n, group := range groups {
			var err error
			if entries[n].ID, err = s.putShard(group, depth+1); err != nil {
				return "", err
			}
		}
	}
	for _, e := range entries {
		data = binary.AppendUvarint(data, uint64(e.Mode))
		data = AppendText(AppendText(data, string(e.ID)), e.Name)
	}
	return s.Put(data)
}

func parseShard(data []byte) (p shard, ok bool) {
	if len(data) == 0 {
		return p, false
	}
	p.split = data[0] == 'S'
	d := Decoder{Rest: string(data[1:])}
	for d.Rest != "" {
		v := Version{Mode(d.Number()), Sum(d.Text())}
		e := Entry{d.Text(), v}
		badName := e.Name == "" || e.Name == "." || e.Name == ".." || strings.Contains(e.Name, "/")
		if !p.split && !isRule(e.Name) && badName {
			return p, false
		}
		p.entries = append(p.entries, e)
	}
	return p, !d.Bad && (!p.split || len(p.entries) == parts)
}

// shardCache forgets all when it is full, so memory does not grow with a run's length.
type shardCache struct {
	sync.Mutex
	byID    map[Sum]shard
	entries int
}

func (s *Store) shard(id Sum) (shard, error) {
	if id == "" {
		return shard{}, nil
	}
	c := &s.shards
	c.Lock()
	defer c.Unlock()
	if p, ok := c.byID[id]; ok {
		return p, nil
	}
	data, err := s.read(id)
	if err != nil {
		return shard{}, err
	}
	p, ok := parseShard(data)
	if !ok {
		return shard{}, fmt.Errorf("%s is %w: %s is no folder listing", s.path(), ErrDamaged, id)
	}
	if c.byID == nil || c.entries > 50_000 {
		c.byID, c.entries = map[Sum]shard{}, 0
	}
	c.byID[id] = p
	c.entries += len(p.entries)
	return p, nil
}

// List returns a listing's files and folders, in no order.
func (s *Store) List(id Sum) ([]Entry, error) {
	all, err := s.appendEntries(nil, id)
	return slices.DeleteFunc(all, func(e Entry) bool { return isRule(e.Name) }), err
}

// appendEntries appends all that a listing holds, its ignore rules included.
func (s *Store) appendEntries(all []Entry, id Sum) ([]Entry, error) {
	p, err := s.shard(id)
	if !p.split {
		return append(all, p.entries...), err
	}
	for _, part := range p.entries {
		if all, err = s.appendEntries(all, part.ID); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Find returns what a listing has under a name, or the zero Version.
func (s *Store) Find(id Sum, name string) (Version, error) {
	for depth := 0; ; depth++ {
		p, err := s.shard(id)
		if p.split {
			id = p.entries[partOf(name, depth)].ID
			continue
		}
		if i, ok := slices.BinarySearchFunc(p.entries, Entry{Name: name}, ByName); ok {
			return p.entries[i].Version, err
		}
		return Version{}, err
	}
}

// FindPath is Find for a path through nested listings.
func (s *Store) FindPath(id Sum, path string) (v Version, err error) {
	for name := range strings.SplitSeq(path, "/") {
		if v, err = s.Find(id, name); err != nil {
			break
		}
		id = v.Listing()
	}
	return v, err
}
