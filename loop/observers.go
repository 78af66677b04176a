package loop

import (
	"sync"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
)

// observers calls the functions of a Drive, one at a time and in order, in a goroutine of its own.
// The queue has no limit, so one that is slow or stuck does not hold up the driver.
type observers struct {
	mu    sync.Mutex
	queue []func()
	// calling is set while a goroutine works through the queue.
	calling bool
}

// later queues a call, and returns at once.
func (o *observers) later(call func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, call)
	if !o.calling {
		o.calling = true
		go o.work()
	}
}

// now makes a call in the caller's goroutine, after all that were queued before it.
func (o *observers) now(call func()) {
	turn, done := make(chan struct{}), make(chan struct{})
	o.later(func() {
		close(turn)
		<-done
	})
	<-turn
	defer close(done)
	call()
}

// work makes the calls until none is left.
func (o *observers) work() {
	for {
		o.mu.Lock()
		calls := o.queue
		o.queue, o.calling = nil, len(calls) > 0
		o.mu.Unlock()
		if len(calls) == 0 {
			return
		}
		for _, call := range calls {
			call()
		}
	}
}

// startObservers tells of the earlier records, and makes OnProgress a call that returns at once.
func (d *driver) startObservers() {
	past := d.past
	d.past = nil
	if d.OnPast != nil {
		d.observers.later(func() { d.OnPast(past) })
	}
	if watch := d.OnProgress; watch != nil {
		d.OnProgress = func(address string, p executor.Progress) {
			p.Tool = d.recorder.secrets.Mask(p.Tool)
			d.observers.later(func() { watch(address, p) })
		}
	}
}

// announce tells of records that are durable.
func (d *driver) announce(records []journal.Record) {
	if d.OnRecord == nil || len(records) == 0 {
		return
	}
	d.observers.later(func() {
		for _, record := range records {
			d.OnRecord(record)
		}
	})
}

// waitForObservers withdraws any open question, and returns when no function of the Drive is running or due.
func (d *driver) waitForObservers() {
	if d.asking != nil {
		d.asking.withdraw()
		<-d.asking.over
	}
	d.observers.now(func() {})
}
