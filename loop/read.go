package loop

import (
	"strings"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// read folds a stored run without taking hold of it.
func (p *Project) read(ref string) (*Run, []journal.Record, error) {
	return p.readTrimmed(ref, func(*journal.Record) {})
}

// readTrimmed is read, with each record passed to trim before it is kept.
func (p *Project) readTrimmed(ref string, trim func(*journal.Record)) (*Run, []journal.Record, error) {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return nil, nil, err
	}
	var records []journal.Record
	err = journal.Scan(runfolder.Folder(dir).Journal(), func(r *journal.Record) {
		trim(r)
		records = append(records, *r)
	})
	if err != nil {
		return nil, nil, err
	}
	r := p.newRun(dir)
	return r, records, r.refold(records)
}

// keptOfText is how much readWithoutAnswers keeps of a long text. A failure quotes its start.
const keptOfText = 4 << 10

// readWithoutAnswers is read for a caller that evaluates no expression and stores no record. It leaves out
// most of what steps have said, so its memory does not grow with that.
func (p *Project) readWithoutAnswers(ref string) (*Run, []journal.Record, error) {
	return p.readTrimmed(ref, func(r *journal.Record) {
		switch {
		case r.Result != nil:
			r.Result.Text, r.Result.Output = startOf(r.Result.Text), nil
		case r.Decision != nil:
			r.Decision.RetryHint = startOf(r.Decision.RetryHint)
		case r.Ended != nil:
			r.Ended.Output = nil
		}
	})
}

func startOf(text string) string {
	if len(text) <= keptOfText {
		return text
	}
	return strings.Clone(text[:keptOfText])
}
