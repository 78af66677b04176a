package document

import (
	"cmp"
	"errors"
	"slices"

	"github.com/vernier-loops/vernier/internal/source"
)

// Faults collects the faults of one or more files, so that all are reported together.
type Faults struct {
	// Most bounds the report: past it, more faults help nobody and only cost time.
	Most int
	// Failures counts every fault, also those that the report leaves out.
	// A reader compares it before and after a part, to learn whether that part was sound.
	Failures int

	list []*source.Fault
	seen map[string]bool
}

// Full reports whether the report has more faults than it can show.
func (f *Faults) Full() bool { return len(f.list) > f.Most }

// Fail records faults. One that comes again, through an alias or a file that is read twice, is kept once.
func (f *Faults) Fail(faults ...*source.Fault) {
	if f.seen == nil {
		f.seen = map[string]bool{}
	}
	for _, fault := range faults {
		f.Failures++
		key := fault.String() + fault.Message
		if !f.Full() && !f.seen[key] {
			f.seen[key] = true
			f.list = append(f.list, fault)
		}
	}
}

// Err joins the faults in order of position, or returns nil. file is the main one of those that were read.
func (f *Faults) Err(file string) error {
	slices.SortStableFunc(f.list, func(a, b *source.Fault) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Col, b.Col))
	})
	var all []error
	for _, fault := range f.list[:min(len(f.list), f.Most)] {
		all = append(all, fault)
	}
	if f.Full() {
		all = append(all, source.Pos{File: file}.Faultf("there are more faults than these %d", f.Most))
	}
	return errors.Join(all...)
}

// Reported is a fault that is already recorded, and can still be given a hint.
type Reported struct{ Fault *source.Fault }

// Hintf says what to do about the fault.
func (r Reported) Hintf(format string, args ...any) { _ = r.Fault.Hintf(format, args...) }
