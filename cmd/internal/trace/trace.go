// Package trace exports a run as OpenTelemetry spans, over OTLP in
// protobuf. It writes those few messages itself, so that the protobuf and gRPC
// runtimes stay out of the binary. A collector can never fail a run.
package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

const (
	// grace is all that a collector can add to a run. It is time enough to connect to a distant one.
	// One that is known to be dead by the end of the run gets only lastChance.
	grace, lastChance = 3 * time.Second, 250 * time.Millisecond
	// Spans wait up to linger for others to share a request, which may take requestTimeout.
	linger, requestTimeout = time.Second, 10 * time.Second
	// Spans that find maxQueued others waiting are dropped.
	maxBatch, maxQueued = 512, 8192
)

// Exporter sends the spans of one driver of a run. The methods of a nil one do nothing.
type Exporter struct {
	*transport
	resource attributes
	grace    time.Duration

	spans spans

	queue  chan message
	cancel context.CancelFunc
	done   chan struct{}

	mu          sync.Mutex
	made, taken int
	err         error
	// unanswered is when the first request since the last success began, if there has been one.
	unanswered time.Time
}

// FromEnv returns the exporter that the OTEL_* variables ask for, or nil.
func FromEnv() *Exporter {
	t := transportFromEnv()
	if t == nil || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") ||
		os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return nil
	}
	e := &Exporter{transport: t, grace: grace, queue: make(chan message, maxQueued), done: make(chan struct{})}
	if ms, err := strconv.ParseUint(setting("TIMEOUT"), 10, 31); err == nil && ms > 0 {
		e.grace = time.Duration(ms) * time.Millisecond
	}
	resource := pairs(os.Getenv("OTEL_RESOURCE_ATTRIBUTES"))
	resource["service.name"] = cmp.Or(os.Getenv("OTEL_SERVICE_NAME"), resource["service.name"], "vernier")
	for _, key := range slices.Sorted(maps.Keys(resource)) {
		e.resource.text(key, resource[key])
	}
	ctx, cancel := context.WithCancel(context.Background())
	e.cancel = cancel
	go e.send(ctx)
	return e
}

// pairs reads "key=value,key=value", where values are percent-encoded.
func pairs(text string) map[string]string {
	found := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, ok := strings.Cut(pair, "=")
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		if key = strings.TrimSpace(key); ok && key != "" {
			found[key] = strings.TrimSpace(value)
		}
	}
	return found
}

// Past takes the records of earlier drivers, which have exported their own spans.
func (e *Exporter) Past(records []journal.Record) {
	if e == nil {
		return
	}
	for i := range records {
		e.spans.add(&records[i])
		e.spans.ended = nil
	}
}

// Record takes the run's next record. It never waits.
func (e *Exporter) Record(r journal.Record) {
	if e == nil {
		return
	}
	e.spans.add(&r)
	e.enqueue()
}

func (e *Exporter) enqueue() {
	for _, s := range e.spans.ended {
		e.made++
		select {
		case e.queue <- s:
		default:
		}
	}
	e.spans.ended = e.spans.ended[:0]
}

// Close sends what is left, and gives up after a short time. Its error says why some
// spans were lost. Those that are still open are left to the next driver, which finds them so in the journal.
func (e *Exporter) Close() error {
	if e == nil {
		return nil
	}
	wait := e.patience(time.Now())
	close(e.queue)
	select {
	case <-e.done:
	case <-time.After(wait):
	}
	e.cancel()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.taken == e.made {
		return nil
	}
	return fmt.Errorf("%d of %d spans did not reach the OTLP collector: %w",
		e.made-e.taken, e.made, cmp.Or(e.err, errors.New("it did not answer in time")))
}

// patience is the grace, less the time for which the collector has already taken nothing.
func (e *Exporter) patience(now time.Time) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.unanswered.IsZero() {
		return e.grace
	}
	return max(e.grace-now.Sub(e.unanswered), min(e.grace, lastChance))
}

func (e *Exporter) send(ctx context.Context) {
	defer close(e.done)
	for first := range e.queue {
		batch, timer := []message{first}, time.After(linger)
		for filling := true; filling && len(batch) < maxBatch; {
			var s message
			select {
			case s, filling = <-e.queue:
			case <-timer:
				filling = false
			}
			if filling {
				batch = append(batch, s)
			}
		}
		e.mu.Lock()
		e.unanswered = cmp.Or(e.unanswered, time.Now())
		e.mu.Unlock()
		err := e.post(ctx, encodeRequest(e.resource, batch))
		if ctx.Err() != nil {
			return
		}
		e.mu.Lock()
		e.err = cmp.Or(e.err, err)
		if err == nil {
			e.taken += len(batch)
			e.unanswered = time.Time{}
		}
		e.mu.Unlock()
	}
}
