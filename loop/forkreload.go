package loop

import (
	"slices"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// A new run has a loop of its own, and the records that it reuses may follow from several others. So those records
// begin with a reload of their run's first loop, and end with a reload of the new run's.

func isReload(r journal.Record) bool { return r.Reload != nil }

func (o *Origin) reloaded() bool { return slices.ContainsFunc(o.kept.Records, isReload) }

// keepLoops has the origin's records follow from the loops that they were written under, and lists their files.
func (o *Origin) keepLoops() {
	loops := o.run.loops
	if len(o.kept.Records) == 0 {
		return
	}
	if !isReload(o.kept.Records[0]) {
		o.kept.Records = slices.Insert(o.kept.Records, 0, reusedReload(loops.first))
	}
	for i, r := range o.kept.Records {
		if isReload(r) {
			reused := reusedReload(r.Reload.Pinned)
			reused.At, reused.Reload.Changed = r.At, r.Reload.Changed
			o.kept.Records[i] = reused
			o.kept.Files[runfolder.ReloadedLoopName(r.Reload.Pinned.Digest)] = loops.fileOf(r.Reload.Pinned)
		}
	}
}

// reusedReload has no bindings, as the new run has bound its steps for itself.
func reusedReload(p journal.Pinned) journal.Record {
	pinned := journal.Pinned{Source: p.Source, Digest: p.Digest, Language: p.Language}
	reload := &journal.Reload{Required: true, Pinned: pinned}
	return journal.Record{Type: journal.TypeReload, Reused: true, Reload: reload}
}

// recordsFor returns the records that a new run takes over.
func (o *Origin) recordsFor(meta *journal.Meta) []journal.Record {
	records := slices.Clone(o.kept.Records)
	last := meta.Pinned
	for i, r := range records {
		switch {
		case r.Resumed != nil:
			records[i].Resumed = &journal.Resumed{Vernier: r.Resumed.Vernier, Budget: &meta.Budget}
		case r.Reload != nil:
			last = r.Reload.Pinned
		}
	}
	if state.PinOf(last) != state.PinOf(meta.Pinned) {
		records = append(records, reusedReload(meta.Pinned))
	}
	return records
}
