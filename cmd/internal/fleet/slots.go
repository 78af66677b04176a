package fleet

import (
	"context"
	"sync"

	sdkworker "go.temporal.io/sdk/worker"
)

// slots limit the runs of a worker. Temporal reserves one before it asks for a
// run, and a run takes another for as long as it is assigned, across its activities.
type slots struct {
	limit int

	mu   sync.Mutex
	used int
	// freed is closed, and replaced, when a slot is given up.
	freed chan struct{}
}

func newSlots(limit int) *slots { return &slots{limit: limit, freed: make(chan struct{})} }

// take cannot fail: its caller has a reserved slot, which it is about to give up.
func (s *slots) take() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used++
}

func (s *slots) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used--
	close(s.freed)
	s.freed = make(chan struct{})
}

// reserve takes a slot, or returns what to wait for.
func (s *slots) reserve() (wait <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used >= s.limit {
		return s.freed
	}
	s.used++
	return nil
}

func (s *slots) ReserveSlot(ctx context.Context, _ sdkworker.SlotReservationInfo) (*sdkworker.SlotPermit, error) {
	for wait := s.reserve(); wait != nil; wait = s.reserve() {
		select {
		case <-wait:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return &sdkworker.SlotPermit{}, nil
}

func (s *slots) TryReserveSlot(sdkworker.SlotReservationInfo) *sdkworker.SlotPermit {
	if s.reserve() != nil {
		return nil
	}
	return &sdkworker.SlotPermit{}
}

func (s *slots) MarkSlotUsed(sdkworker.SlotMarkUsedInfo) {}

func (s *slots) ReleaseSlot(sdkworker.SlotReleaseInfo) { s.release() }

func (s *slots) MaxSlots() int { return s.limit }

// tuner has the slots limit a worker's activities.
type tuner struct {
	sdkworker.WorkerTuner
	slots *slots
}

func (t tuner) GetActivityTaskSlotSupplier() sdkworker.SlotSupplier { return t.slots }
