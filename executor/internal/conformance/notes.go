package conformance

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vernier-loops/vernier/executor"
)

// notesInATurn sends two notes as the model calls a tool, and two more while it gives what would be its last answer.
func notesInATurn(c *trial) {
	// The adapter takes a note only once it has sent the one before, so sending a pair waits for its first.
	notes, marks := make(chan executor.Note), []string{"FIRST <&> $HOME", "SECOND", "THIRD", "FOURTH"}
	send := func(numbers ...int) {
		for _, number := range numbers {
			// A program that cuts a long text keeps its ends.
			filler := strings.Repeat("more ", 3000)
			if number == 3 {
				// After its last answer, Codex takes no more than this.
				filler = filler[:3980]
			}
			text := fmt.Sprintf("## Note %d\n\n%s%s-NOTE %[2]s", number, filler, marks[number-1])
			select {
			case notes <- executor.Note{Number: number, Text: text}:
			case <-c.Context().Done():
			}
		}
	}
	if !c.can.Notes {
		c.shows(lineNotes, false)
		return
	}
	if c.place.livedIn != c.place.worktree {
		c.Skip("the two other places show as much")
	}
	c.Notes = notes
	var answers atomic.Int32
	c.play(func(r Request) Reply {
		switch {
		case len(r.Results) == 0:
			send(1, 2)
			return Read(c.Path("README.md"))
		case strings.Contains(r.Text, "THIRD-NOTE"):
			return Reply{Text: "The answer after the notes."}
		case answers.Add(1) == 1:
			c.expect(strings.Contains(r.Text, marks[0]+"-NOTE"), "the request after the call lacks the first note")
			send(3, 4)
		}
		return Reply{Text: "The answer before them."}
	})
	result := c.Pass(c.new())
	var noted []int
	for _, p := range c.Heard {
		if p.Noted != 0 {
			noted = append(noted, p.Noted)
			c.expect(c.server.Saw(marks[p.Noted-1]+"-NOTE"), "note %d is reported, but no model got it", p.Noted)
		}
	}
	c.claim(lineNotes, c.can.Notes, slices.Contains(noted, 1) && slices.Contains(noted, 3))
	c.expect(result.Text == "The answer after the notes.", "the answer is %q", result.Text)
	calls := len(c.server.Requests())
	c.expect(result.Usage.InputTokens == calls*InputTokens, "%d calls are counted as %+v", calls, result.Usage)
}
