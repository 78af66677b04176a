package scan

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A WorkerPool shares the processors among the folders of one walk.
type WorkerPool struct{ busy atomic.Int32 }

// Each calls do for 0 to n-1, on idle processors too if that is worth it, and returns an error that any call gave.
func (c *WorkerPool) Each(n int, worthIt bool, do func(i int) error) error {
	if !worthIt {
		for i := range n {
			if err := do(i); err != nil {
				return err
			}
		}
		return nil
	}
	var next atomic.Int64
	var failure atomic.Pointer[error]
	var wg sync.WaitGroup
	limit := int32(min(runtime.GOMAXPROCS(0), 16))
	var work func()
	work = func() {
		for i := int(next.Add(1)) - 1; i < n && failure.Load() == nil; i = int(next.Add(1)) - 1 {
			if busy := c.busy.Load(); i+1 < n && busy+1 < limit && c.busy.CompareAndSwap(busy, busy+1) {
				wg.Go(work)
			}
			if err := do(i); err != nil {
				first := err
				failure.CompareAndSwap(nil, &first)
			}
		}
		c.busy.Add(-1)
	}
	work()
	wg.Wait()
	c.busy.Add(1)
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}
