package workspace

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
)

// A mode is a Unix file type and permissions, as git writes them. 0 is an absent file.
type mode uint32

const (
	typeFIFO    mode = 0o010000
	typeFolder  mode = 0o040000
	typeFile    mode = 0o100000
	typeLink    mode = 0o120000
	typeMask    mode = 0o170000
	permissions mode = 0o007777
	unreadable  mode = 0o200000
)

// is is false for what could not be read.
func (m mode) is(kind mode) bool { return m&^permissions == kind }

// A version is what a path holds. A folder's id names its listing.
type version struct {
	mode mode
	id   sum
}

func (v version) listing() sum {
	if v.mode.is(typeFolder) {
		return v.id
	}
	return ""
}

// leaf returns v, or nothing if v is a folder.
func (v version) leaf() version {
	if v.mode.is(typeFolder) {
		return version{}
	}
	return v
}

func (v version) hasContent() bool { return v.mode.is(typeFile) || v.mode.is(typeLink) }

type entry struct {
	name string
	version
}

func byName(a, b entry) int { return strings.Compare(a.name, b.name) }

// A piece is a short listing, or a long one split by the hash of each name, so
// that one new file in a large folder stores a few small pieces.
type piece struct {
	entries []entry // sorted; in a split piece, one for each part
	split   bool
}

const (
	maxPiece = 48
	partBits = 4
	parts    = 1 << partBits
	maxSplit = 32 / partBits
)

func partOf(name string, depth int) uint32 {
	return crc32.ChecksumIEEE([]byte(name)) >> (depth * partBits) % parts
}

// putListing stores entries, which are sorted by name.
func (s *Store) putListing(entries []entry, depth int) (sum, error) {
	if len(entries) == 0 {
		return "", nil
	}
	data := append(make([]byte, 0, 48*min(len(entries), maxPiece)), 'L')
	if len(entries) > maxPiece && depth < maxSplit {
		var groups [parts][]entry
		for _, e := range entries {
			n := partOf(e.name, depth)
			groups[n] = append(groups[n], e)
		}
		data[0], entries = 'S', make([]entry, parts)
		for n, group := range groups {
			var err error
			if entries[n].id, err = s.putListing(group, depth+1); err != nil {
				return "", err
			}
		}
	}
	for _, e := range entries {
		data = binary.AppendUvarint(data, uint64(e.mode))
		data = appendText(appendText(data, string(e.id)), e.name)
	}
	return s.put(data)
}

func appendText(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

// A decoder reads what AppendUvarint and appendText wrote.
type decoder struct {
	rest string
	bad  bool
}

func (d *decoder) number() uint64 {
	value, n := binary.Uvarint([]byte(d.rest[:min(len(d.rest), binary.MaxVarintLen64)]))
	if n <= 0 {
		*d = decoder{bad: true}
		return 0
	}
	d.rest = d.rest[n:]
	return value
}

func (d *decoder) text() string {
	n := d.number()
	if n > uint64(len(d.rest)) {
		*d = decoder{bad: true}
		return ""
	}
	text := d.rest[:n]
	d.rest = d.rest[n:]
	return text
}

func parsePiece(data []byte) (p piece, ok bool) {
	if len(data) == 0 {
		return p, false
	}
	p.split = data[0] == 'S'
	d := decoder{rest: string(data[1:])}
	for d.rest != "" {
		v := version{mode(d.number()), sum(d.text())}
		e := entry{d.text(), v}
		if !p.split && !isRule(e.name) &&
			(e.name == "" || e.name == "." || e.name == ".." || strings.Contains(e.name, "/")) {
			return p, false
		}
		p.entries = append(p.entries, e)
	}
	return p, !d.bad && (!p.split || len(p.entries) == parts)
}

// pieceCache forgets all when it is full, so memory does not grow with a run's length.
type pieceCache struct {
	sync.Mutex
	byID    map[sum]piece
	entries int
}

func (s *Store) piece(id sum) (piece, error) {
	if id == "" {
		return piece{}, nil
	}
	c := &s.pieces
	c.Lock()
	defer c.Unlock()
	if p, ok := c.byID[id]; ok {
		return p, nil
	}
	data, err := s.read(id)
	if err != nil {
		return piece{}, err
	}
	p, ok := parsePiece(data)
	if !ok {
		return p, fmt.Errorf("%s is %w: %s is no folder listing", s.path(), errDamaged, id)
	}
	if c.byID == nil || c.entries > 50_000 {
		c.byID, c.entries = map[sum]piece{}, 0
	}
	c.byID[id] = p
	c.entries += len(p.entries)
	return p, nil
}

// list returns a listing's files and folders, in no order.
func (s *Store) list(id sum) ([]entry, error) {
	p, err := s.piece(id)
	var all []entry
	for _, e := range p.entries {
		if p.split {
			part, err := s.list(e.id)
			if err != nil {
				return nil, err
			}
			all = append(all, part...)
		} else if !isRule(e.name) {
			all = append(all, e)
		}
	}
	return all, err
}

func (s *Store) find(id sum, name string) (version, error) {
	for depth := 0; ; depth++ {
		p, err := s.piece(id)
		if p.split {
			id = p.entries[partOf(name, depth)].id
			continue
		}
		if i, ok := slices.BinarySearchFunc(p.entries, entry{name: name}, byName); ok {
			return p.entries[i].version, err
		}
		return version{}, err
	}
}

func (s *Store) findPath(id sum, path string) (v version, err error) {
	for name := range strings.SplitSeq(path, "/") {
		if v, err = s.find(id, name); err != nil {
			break
		}
		id = v.listing()
	}
	return v, err
}

// A difference is one file in two listings.
type difference struct {
	path     string
	from, to version
}

func byPath(a, b difference) int { return strings.Compare(a.path, b.path) }

// compare appends the files that differ below two listings, in no order.
func (s *Store) compare(found []difference, prefix string, a, b sum) ([]difference, error) {
	if a == b {
		return found, nil
	}
	p, err := s.piece(a)
	if err != nil {
		return nil, err
	}
	q, err := s.piece(b)
	if err != nil {
		return nil, err
	}
	if p.split && q.split {
		for n := 0; n < parts && err == nil; n++ {
			found, err = s.compare(found, prefix, p.entries[n].id, q.entries[n].id)
		}
		return found, err
	}
	pairs := map[string][2]version{}
	for side, id := range []sum{a, b} {
		entries, err := s.list(id)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			pair := pairs[e.name]
			pair[side] = e.version
			pairs[e.name] = pair
		}
	}
	for name, pair := range pairs {
		from, to := pair[0], pair[1]
		if from.leaf() != to.leaf() {
			found = append(found, difference{prefix + name, from.leaf(), to.leaf()})
		}
		if from == to || from.mode.is(typeFolder|unreadable) || to.mode.is(typeFolder|unreadable) {
			continue
		}
		if found, err = s.compare(found, prefix+name+"/", from.listing(), to.listing()); err != nil {
			return nil, err
		}
	}
	return found, nil
}
