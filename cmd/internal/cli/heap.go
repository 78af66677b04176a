package cli

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// putOffFirstCollection lets the heap reach 16 MiB, in place of 4, before garbage is first collected.
// Most commands have ended by then. Later collections come as usual, until the heap is large.
func putOffFirstCollection() {
	const fourfold = 400
	usual := debug.SetGCPercent(fourfold)
	if usual != 100 { // GOGC is set.
		debug.SetGCPercent(usual)
		return
	}
	paceAfterCollection(usual)
}

// A large heap may grow by a quarter between collections, and a huge one by an eighth. Others may double.
const (
	largeHeap, largeHeapPercent = 96 << 20, 25
	hugeHeap, hugeHeapPercent   = 192 << 20, 12
)

// paceAfterCollection sets the pace after each collection, by how much of the heap was in use.
func paceAfterCollection(usual int) {
	// An object of this size is not batched with others, so the next collection frees it.
	runtime.AddCleanup(new([64]byte), func(usual int) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		switch size := live[0].Value.Uint64(); {
		case size > hugeHeap:
			debug.SetGCPercent(hugeHeapPercent)
		case size > largeHeap:
			debug.SetGCPercent(largeHeapPercent)
		default:
			debug.SetGCPercent(usual)
		}
		paceAfterCollection(usual)
	}, usual)
}
