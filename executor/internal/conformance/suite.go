package conformance

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/vernier-loops/vernier/executor"
)

// Suite is the conformance suite for one real program.
type Suite struct {
	// Program is named as for [Settings].
	Program string
	New     func(executor.Settings) executor.Executor
	// LiveIn turns an empty home and project into those of a long-time user. With nil, only the empty home is tried.
	LiveIn func(*Home)
	// Table is a Markdown file with a table of what programs do, and Column heads this program's column in it.
	// If they are set, a row also fails where the program does more or less than the table says.
	Table, Column string
	// Brief tries only the empty home in place, and the lived-in home in a worktree.
	Brief bool
}

// A row is one test of the suite. Starting a program is slow, so each row asks much of one turn.
type row struct {
	name string
	run  func(*trial)
	// waits marks a row that spends most of its time idle, so that all its places can be tried at once.
	waits bool
	// rules marks a row in which the user's own rules matter most.
	rules bool
}

var rows = []row{
	{name: "read-only step", run: readOnlyStep, rules: true},
	{name: "writing step", run: writingStep, rules: true},
	{name: "shell and tools", run: shellAndTools, rules: true},
	{name: "command list", run: commandList, rules: true},
	{name: "artifacts", run: artifacts},
	{name: "no tools", run: noTools},
	{name: "limit and conversation", run: limitAndConversation, rules: true},
	{name: "notes", run: notesInATurn},
	{name: "build and outage", run: buildAndOutage, waits: true},
	{name: "timeout", run: timeout},
	{name: "401", run: refusal(http.StatusUnauthorized, executor.Login)},
	{name: "429", run: refusal(http.StatusTooManyRequests, executor.RateLimit)},
	{name: "503", run: refusal(http.StatusServiceUnavailable, executor.Outage)},
	{name: "server down", run: refusal(0, executor.Outage)},
}

// A place is where a row runs.
type place struct {
	name              string
	livedIn, worktree bool
}

// placesOf returns where a row is tried. Most programs take many seconds to start, so -short chooses fewer places.
func (s Suite) placesOf(r row) []place {
	places := s.places()
	switch {
	case !testing.Short(), r.rules && (s.Program == "claude" || s.Program == "codex"):
		return places
	case r.rules:
		return places[len(places)-1:]
	case s.Brief, s.Program == "gemini", s.Program == "opencode", s.Program == "copilot":
		return nil
	}
	return places[:1]
}

func (s Suite) places() []place {
	places := []place{{name: "empty"}}
	if !s.Brief {
		places = append(places, place{name: "empty worktree", worktree: true})
	}
	if s.LiveIn != nil && !s.Brief {
		places = append(places, place{name: "lived-in", livedIn: true})
	}
	if s.LiveIn != nil {
		places = append(places, place{name: "lived-in worktree", livedIn: true, worktree: true})
	}
	return places
}

// Run tries every row in both homes, in place and in a linked worktree. A subtest is named ROW/PLACE.
func (s Suite) Run(t *testing.T) {
	stated := readColumn(t, s.Table, s.Column)
	t.Run("version", func(t *testing.T) {
		t.Parallel()
		program, ok := s.New(Settings(t, s.Program, NewServer(t, nil), t.TempDir())).(executor.Program)
		if !ok {
			return
		}
		version, err := program.Version(t.Context())
		if err != nil || version == "" || !strings.Contains(version, stated[lineVersion]) {
			t.Errorf("Version() = %q, %v; the table says %q", version, err, stated[lineVersion])
		}
	})
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			places := s.placesOf(row)
			if len(places) == 0 {
				t.Skip("it runs without -short")
			}
			var running sync.WaitGroup
			for _, place := range places {
				running.Go(func() {
					t.Run(place.name, func(t *testing.T) { row.run(newTrial(t, s, place, stated)) })
				})
				if !row.waits {
					running.Wait()
				}
			}
			running.Wait()
		})
	}
}
