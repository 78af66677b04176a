package lastcopy

import (
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/journal"
)

// Pauses are the times in which no step of a run was at work. A file that changed in one of them is a person's.
type Pauses struct {
	past []pause
	// since is when work last ended.
	since time.Time
}

type pause struct{ from, to time.Time }

// Add takes the run's next record.
func (p *Pauses) Add(r *journal.Record) {
	if r.Resumed != nil || r.Answer != nil {
		p.past = append(p.past, pause{p.since, r.At})
	}
	// A file's time comes from a coarser clock than a record's, and can be some milliseconds behind.
	// So a pause counts from the end of the work, and not from the later record that announces it.
	setUp := r.SetupStarted != nil || r.SetupEnded != nil
	if r.Meta != nil || setUp || r.Started != nil ||
		r.Result != nil || r.Contract != nil || r.Effects != nil || r.Merge != nil {
		p.since = r.At.Add(time.Millisecond)
	}
}

// Touched returns those of the files that were made or changed in a pause, or since the run's end.
func (p *Pauses) Touched(files []File) []File {
	return slices.DeleteFunc(files, func(file File) bool {
		changed, err := disk.ChangeTime(file.Path)
		if err != nil {
			return false
		}
		during := func(q pause) bool { return changed.After(q.from) && changed.Before(q.to.Add(time.Millisecond)) }
		return !changed.After(p.since) && !slices.ContainsFunc(p.past, during)
	})
}
