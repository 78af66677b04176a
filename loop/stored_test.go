package loop_test

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// rewrite stores a run's journal again, as another version of vernier might have written it.
func (s *site) rewrite(r *loop.Result, edit func([]journal.Record) []journal.Record) {
	s.t.Helper()
	records, err := journal.Read(r.Journal)
	must(s.t, err)
	must(s.t, os.Remove(r.Journal))
	w, err := journal.Create(r.Journal)
	must(s.t, err)
	for _, record := range edit(records) {
		must(s.t, w.Append(&record))
	}
	must(s.t, w.Sync())
	must(s.t, w.Close())
}

// asFirstRelease takes out of a journal the fields that the first release did not write.
func asFirstRelease(records []journal.Record) []journal.Record {
	records[0].Meta.Pinned.Language = language.Rules{}
	for _, r := range records {
		if r.Decision != nil {
			r.Decision.Error = ""
		}
	}
	return records
}

func echoing(_ context.Context, req executor.Request) executor.Result {
	return executor.Result{Text: req.Prompt}
}

const everyChangeOfMeaning = `
steps:
- {id: broken, run: exit 3, allowFailure: true}
- {id: gate, ask: Go on}
- {id: items, each: {in: [3.10]}, steps: [{id: say, run: [echo, "${{ item }}"]}]}
- {id: shebang, run: "#!/bin/sh -u\ncase $- in *u*) echo read;; esac"}
- {id: prose, run: 'echo So {\"n\":1}', output: {n: integer}, allowFailure: true}
- id: again
  repeat: {max: 2, feedback: '"Shorter"'}
  steps: [{id: first, prompt: A, if: iteration == 1}, {id: second, prompt: B}]
returns:
- ${{ steps.items.items[0].say.text }}
- ${{ steps.shebang.text }}
- ${{ steps.prose.ok }}
- ${{ steps.second.text contains "Shorter" }}
- ${{ steps.broken.error }}
`

func TestAStoredRunMeansWhatItMeant(t *testing.T) {
	const failure = `"broken failed after 1 attempt: exit code 3"`
	reworded := func(records []journal.Record) []journal.Record {
		for _, r := range records {
			if r.Decision != nil {
				r.Decision.Summary = "in other words"
			}
		}
		return records
	}
	for want, edit := range map[string]func([]journal.Record) []journal.Record{
		`["3.10","read",true,true,` + failure + `]`: reworded,
		`["3.1","",false,false,` + failure + `]`:    asFirstRelease,
	} {
		s := newSite(t)
		s.agent(executor.Capabilities{}, echoing)
		parked := s.run(everyChangeOfMeaning, loop.Options{})
		s.rewrite(parked, edit)
		expect := func(how string, run *loop.Run, err error) {
			must(t, err)
			result, err := run.Drive(t.Context(), loop.Drive{})
			must(t, err)
			if string(result.Output) != want {
				t.Errorf("%s gives %s, want %s", how, result.Output, want)
			}
		}
		run, err := s.Resume(parked.RunID, verdict(journal.Approve))
		expect("a resume", run, err)
		run, err = s.Fork(t.Context(), parked.RunID, loop.Fork{At: "items"})
		expect("a fork", run, err)

		// An eval and a pool go through a pinned plan.
		origin, err := s.OriginAt(parked.RunID, "second")
		must(t, err)
		plan, err := s.PlanStep(origin, loop.Bindings{})
		must(t, err)
		dir := t.TempDir()
		_, err = plan.Pin(dir)
		must(t, err)
		again, err := s.PlanPinned(dir, loop.Options{})
		must(t, err)
		if again.Loop.Language != run.Loop().Language {
			t.Errorf("a pinned plan has %v, want %v", again.Loop.Language, run.Loop().Language)
		}
	}
}

// withUnknown puts a record of an unknown type after each record that a run has.
func withUnknown(t *testing.T, fields string) func([]journal.Record) []journal.Record {
	return func(records []journal.Record) (all []journal.Record) {
		for _, r := range records {
			var unknown journal.Record
			must(t, json.Unmarshal([]byte(`{"type":"later",`+fields+`}`), &unknown))
			unknown.Place = r.Place
			all = append(all, r, unknown)
		}
		return all
	}
}

const writesThenAsks = `steps: [{id: a, run: echo x > f, writes: [f]}, {id: gate, ask: Go on}, {id: b, run: "true"}]`

func (s *site) expectReadable(r *loop.Result) {
	s.t.Helper()
	var patch strings.Builder
	must(s.t, s.Diff(&patch, r.RunID, ""))
	v, err := s.Verify(r.RunID)
	must(s.t, err)
	now, err := s.Inspect(r.RunID)
	must(s.t, err)
	if !strings.Contains(patch.String(), "+x") || !v.OK || len(now.Gates) != 1 {
		s.t.Errorf("diff %q, problems %q, gates %v", patch.String(), v.Problems, now.Gates)
	}
}

func TestARecordOfAnUnknownTypeIsPassedOver(t *testing.T) {
	s := newSite(t)
	parked := s.run(writesThenAsks, loop.Options{})
	s.rewrite(parked, withUnknown(t, `"n":1`))
	s.expectReadable(parked)
	s.expect(s.resume(verdict(journal.Approve)), journal.Done, "")
	fork, err := s.Fork(t.Context(), parked.RunID, loop.Fork{At: "gate"})
	must(t, err)
	forked, err := fork.Drive(t.Context(), loop.Drive{})
	must(t, err)
	s.rewrite(forked, withUnknown(t, `"n":1`))
	cancelled, err := s.Cancel(t.Context(), forked.RunID, loop.Drive{})
	must(t, err)
	s.expect(cancelled, journal.Stopped, "cancelled")
}

func TestARunOfALaterVersionSaysToUpgrade(t *testing.T) {
	for name, edit := range map[string]func([]journal.Record) []journal.Record{
		"a required record": withUnknown(t, `"required":true`),
		"a record in place of a known one": func(records []journal.Record) []journal.Record {
			return slices.DeleteFunc(withUnknown(t, `"n":1`)(records), func(r journal.Record) bool { return r.Result != nil })
		},
		"a later language": func(records []journal.Record) []journal.Record {
			records[0].Meta.Pinned.Language.Version++
			return records
		},
	} {
		s := newSite(t)
		parked := s.run(writesThenAsks, loop.Options{})
		s.rewrite(parked, edit)
		if name == "a required record" {
			s.expectReadable(parked)
		}
		_, resumed := s.Resume("last", verdict(journal.Approve))
		_, forked := s.Fork(t.Context(), "last", loop.Fork{At: "gate"})
		for _, err := range []error{resumed, forked} {
			if err == nil || !strings.Contains(err.Error(), "upgrade vernier") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
