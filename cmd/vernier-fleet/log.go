package main

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// temporalLog passes on the Temporal client's warnings, each at most once a minute:
// every poller repeats them in an outage.
type temporalLog struct {
	logf func(format string, args ...any)

	mu     sync.Mutex
	logged map[string]time.Time
}

func (l *temporalLog) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}
func (l *temporalLog) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l *temporalLog) WithGroup(string) slog.Handler      { return l }

func (l *temporalLog) Handle(_ context.Context, r slog.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The worker reports its own activities' errors.
	if r.Message == "Activity error." || time.Since(l.logged[r.Message]) < time.Minute {
		return nil
	}
	if l.logged == nil {
		l.logged = map[string]time.Time{}
	}
	l.logged[r.Message] = time.Now()
	cause := ""
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "Error" {
			cause = " " + a.Value.String()
		}
		return true
	})
	l.logf("temporal: %s%s", r.Message, cause)
	return nil
}
