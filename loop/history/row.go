package history

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/vernier-loops/vernier/journal"
)

// rowVersion must change with the fields of a row, or with how they are computed.
const rowVersion = 1

// row is what the index keeps of a run. Times are milliseconds since 1970.
type row struct {
	stamp
	loopID, loopVersion, lastStep string
	parent, evalID                string
	// recorded is the status that the journal gives, if any. status is that or what stands in for it.
	recorded, status     journal.Status
	startedAt, updatedAt int64
	iterations           int64
	trial, legacy        bool
	total                counts
	// packed holds the cells, which only Stats needs to unpack.
	packed []byte
}

// group is what attempts are counted by: a step and its executor, or a skill and its digest.
type group struct {
	skill        bool
	name, detail string
}

// cell counts the attempts of one group in one run.
type cell struct {
	group
	counts
}

func (r *row) encode() []byte {
	c := coder{data: []byte{rowVersion}, writing: true}
	r.code(&c)
	return append(c.data, r.packed...)
}

// decode leaves r empty, so that it matches no journal, if data is of another version.
func (r *row) decode(data []byte, words lexicon) bool {
	if len(data) > 0 && data[0] == rowVersion {
		c := coder{data: data[1:], words: words}
		if r.code(&c); !c.short {
			r.packed, r.status = append([]byte(nil), c.data...), cmp.Or(r.recorded, journal.Interrupted)
			return true
		}
	}
	*r = row{}
	return false
}

func (r *row) code(c *coder) {
	c.numbers(&r.size, &r.modified, &r.startedAt, &r.updatedAt, &r.iterations)
	c.texts(&r.loopID, &r.loopVersion, &r.lastStep, &r.parent, &r.evalID, (*string)(&r.recorded))
	c.flag(&r.trial)
	c.flag(&r.legacy)
	r.total.code(c)
}

func (e *cell) code(c *coder) {
	c.flag(&e.skill)
	c.texts(&e.name, &e.detail)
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
func (r *row) eachCell(words lexicon, do func(*cell)) {
	c := coder{data: r.packed, words: words}
	var e cell
	for len(c.data) > 0 {
		if e.code(&c); c.short {
			return
		}
		do(&e)
	}
}

// lexicon shares the few names that recur in every row.
type lexicon map[string]string

// coder writes or reads varints, so that one method gives a type's layout in both directions.
type coder struct {
	data    []byte
	words   lexicon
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
			word, known := c.words[string(c.data[:size])]
			if !known {
				word = string(c.data[:size])
				c.words[word] = word
			}
			*s, c.data = word, c.data[size:]
		}
	}
}

// Costs are added up as integers, so that a sum does not depend on its order.
func toNano(usd float64) int64 { return int64(math.Round(usd * 1e9)) }
func toUSD(nano int64) float64 { return float64(nano) / 1e9 }
