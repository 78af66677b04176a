package patch

import (
	"bytes"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// maxText is the size above which a file counts as binary, and is streamed.
const maxText = 16 << 20

// ReadLines returns content as lines with their endings, or false if it is binary.
func ReadLines(b *checkpoint.Blobs, id checkpoint.Sum) ([]string, bool, error) {
	c, err := b.Open(id)
	if err != nil || c.Size > maxText {
		return nil, false, err
	}
	data, err := c.Bytes()
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, false, err
	}
	return slices.Collect(strings.Lines(string(data))), true, nil
}

// An edit replaces the old lines from start to end.
type edit struct {
	start, end int
	lines      []string
}

// diffLines returns the edits that turn a into b, with unchanged lines between them.
// The library's search stops at about 100 differences, so it is given only the
// gaps between lines that occur once on each side.
func diffLines(a, b []string) []edit {
	var edits []edit
	i, j := 0, 0
	for _, anchor := range append(anchors(a, b), [2]int{len(a), len(b)}) {
		if x, y := a[i:anchor[0]], b[j:anchor[1]]; !slices.Equal(x, y) {
			for _, d := range lcs.DiffLines(x, y) {
				e := edit{i + d.Start, i + d.End, y[d.ReplStart:d.ReplEnd:d.ReplEnd]}
				if n := len(edits) - 1; n >= 0 && edits[n].end == e.start {
					edits[n].end, edits[n].lines = e.end, append(edits[n].lines, e.lines...)
				} else {
					edits = append(edits, e)
				}
			}
		}
		i, j = anchor[0]+1, anchor[1]+1
	}
	return edits
}

// anchors returns the longest rising series of positions of lines that are unique in both a and b.
func anchors(a, b []string) [][2]int {
	type tally struct{ inA, inB, at int32 }
	seen := make(map[string]tally, len(b))
	for j, line := range b {
		seen[line] = tally{inB: seen[line].inB + 1, at: int32(j)}
	}
	for _, line := range a {
		if t, ok := seen[line]; ok {
			t.inA++
			seen[line] = t
		}
	}
	type link struct {
		at     [2]int
		before *link
	}
	var tails []*link // the last link of the best series of each length
	for i, line := range a {
		t := seen[line]
		if t.inA != 1 || t.inB != 1 {
			continue
		}
		l := &link{at: [2]int{i, int(t.at)}}
		n, _ := slices.BinarySearchFunc(tails, l, func(x, y *link) int { return x.at[1] - y.at[1] })
		if n > 0 {
			l.before = tails[n-1]
		}
		if n == len(tails) {
			tails = append(tails, nil)
		}
		tails[n] = l
	}
	series := make([][2]int, len(tails))
	for n := len(tails) - 1; n >= 0; n-- {
		series[n] = tails[n].at
		if n > 0 {
			tails[n-1] = tails[n].before
		}
	}
	return series
}

// MergeLines applies both sides' edits to base. As in git, different edits conflict if they overlap or touch.
func MergeLines(base, ours, theirs []string) (string, bool) {
	sides := [2][]edit{diffLines(base, ours), diffLines(base, theirs)}
	var merged strings.Builder
	at := 0
	for len(sides[0])+len(sides[1]) > 0 {
		start := len(base)
		for _, edits := range sides {
			if len(edits) > 0 {
				start = min(start, edits[0].start)
			}
		}
		var taken [2]int
		end := start
		for grew := true; grew; {
			grew = false
			for s, edits := range sides {
				for ; taken[s] < len(edits) && edits[taken[s]].start <= end; taken[s]++ {
					end, grew = max(end, edits[taken[s]].end), true
				}
			}
		}
		var texts []string
		for s, edits := range sides {
			if taken[s] > 0 {
				texts = append(texts, edited(base, start, end, edits[:taken[s]]))
			}
			sides[s] = edits[taken[s]:]
		}
		if texts[0] != texts[len(texts)-1] {
			return "", false
		}
		merged.WriteString(strings.Join(base[at:start], "") + texts[0])
		at = end
	}
	return merged.String() + strings.Join(base[at:], ""), true
}

func edited(base []string, start, end int, edits []edit) string {
	var lines []string
	for _, e := range edits {
		lines, start = append(append(lines, base[start:e.start]...), e.lines...), e.end
	}
	return strings.Join(append(lines, base[start:end]...), "")
}
