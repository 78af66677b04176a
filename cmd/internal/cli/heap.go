package cli

import (
	"runtime"
	"runtime/debug"
)

// putOffFirstCollection lets the heap reach 16 MiB, in place of 4, before garbage is first collected.
// Most commands have ended by then. Later collections come as usual.
func putOffFirstCollection() {
	const fourfold = 400
	usual := debug.SetGCPercent(fourfold)
	restore := func(percent int) { debug.SetGCPercent(percent) }
	if usual != 100 { // GOGC is set.
		restore(usual)
		return
	}
	// An object of this size is not batched with others, so the first collection frees it.
	runtime.AddCleanup(new([64]byte), restore, usual)
}
