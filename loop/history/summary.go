package history

import (
	"cmp"
	"encoding/binary"

	"github.com/vernier-loops/vernier/journal"
)

// summaryVersion must change with the fields of a summary, or with how they are computed.
const summaryVersion = 7

// summary is what the index keeps of a run. Times are milliseconds since 1970.
type summary struct {
	stamp
	loopID, loopVersion, lastStep string
	parent, evalID                string
	about, needs                  string
	// recorded is the status that the journal gives, if any. status is that or what stands in for it.
	recorded, status     journal.Status
	startedAt, updatedAt int64
	iterations           int64
	failed, failedOf     int64
	trial, legacy, redo  bool
	total                counts
	// waitsUntil is zero unless the run only waits, for the reason waitsFor.
	waitsUntil int64
	waitsFor   string
	// packed holds the cells, which only Stats needs to unpack.
	packed []byte
}

// group is what attempts are counted by: a step and its executor, or a skill and its digest.
type group struct {
	skill        bool
	name, detail string
	// dir and origin say where a skill was found.
	dir, origin string
}

// cell counts the attempts of one group in one run.
type cell struct {
	group
	counts
}

func (s *summary) encode() []byte {
	c := coder{data: []byte{summaryVersion}, writing: true}
	s.code(&c)
	return append(c.data, s.packed...)
}

// decode leaves s empty, so that it matches no journal, if data is of another version.
func (s *summary) decode(data []byte, names interned) bool {
	if len(data) > 0 && data[0] == summaryVersion {
		c := coder{data: data[1:], names: names}
		s.code(&c)
		if !c.short {
			s.packed, s.status = append([]byte(nil), c.data...), cmp.Or(s.recorded, journal.Interrupted)
			return true
		}
	}
	*s = summary{}
	return false
}

func (s *summary) code(c *coder) {
	c.numbers(&s.size, &s.modified, &s.startedAt, &s.updatedAt, &s.iterations, &s.failed, &s.failedOf, &s.waitsUntil)
	c.texts(&s.loopID, &s.loopVersion, &s.lastStep, &s.parent, &s.evalID, (*string)(&s.recorded), &s.waitsFor)
	c.texts(&s.about, &s.needs)
	c.flag(&s.trial)
	c.flag(&s.legacy)
	c.flag(&s.redo)
	s.total.code(c)
}

func (e *cell) code(c *coder) {
	c.flag(&e.skill)
	c.texts(&e.name, &e.detail, &e.dir, &e.origin)
	e.counts.code(c)
}

func (n *counts) code(c *coder) {
	c.numbers(&n.attempts, &n.passed, &n.failed, &n.firstAttempts, &n.firstPassed, &n.loaded, &n.input, &n.output,
		&n.cached, &n.durationMs, &n.nanoUSD, &n.costed, &n.unknown, &n.priceable, &n.unpricedInput, &n.unpricedOutput)
}

func pack(cells []cell) []byte {
	c := coder{writing: true}
	for i := range cells {
		cells[i].code(&c)
	}
	return c.data
}

// eachCell reuses the cell that it passes.
func (s *summary) eachCell(names interned, do func(*cell)) {
	c := coder{data: s.packed, names: names}
	var e cell
	for len(c.data) > 0 {
		e.code(&c)
		if c.short {
			return
		}
		do(&e)
	}
}

// interned holds one copy of each of the few names that recur in every summary.
type interned map[string]string

// coder writes or reads varints, so that one method gives a type's layout in both directions.
type coder struct {
	data    []byte
	names   interned
	writing bool
	// short says that the data ran out.
	short bool
}

func (c *coder) numbers(all ...*int64) {
	for _, n := range all {
		if c.writing {
			c.data = binary.AppendVarint(c.data, *n)
			continue
		}
		var size int
		*n, size = binary.Varint(c.data)
		c.data, c.short = c.data[max(size, 0):], c.short || size <= 0
	}
}

func (c *coder) flag(b *bool) {
	var n int64
	if *b {
		n = 1
	}
	c.numbers(&n)
	*b = n == 1
}

func (c *coder) texts(all ...*string) {
	for _, s := range all {
		size := int64(len(*s))
		c.numbers(&size)
		switch {
		case c.writing:
			c.data = append(c.data, *s...)
		case size < 0 || size > int64(len(c.data)):
			c.short = true
		default:
			name, known := c.names[string(c.data[:size])]
			if !known {
				name = string(c.data[:size])
				c.names[name] = name
			}
			*s, c.data = name, c.data[size:]
		}
	}
}
