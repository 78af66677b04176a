package loop

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSilence(t *testing.T) {
	for name, c := range map[string]struct {
		// act is done after 50 seconds of a limit of one minute.
		act  func(*silence)
		want time.Duration
	}{
		"nothing is heard":       {func(*silence) {}, time.Minute},
		"output starts it again": {func(s *silence) { s.heard.Store(true) }, 110 * time.Second},
		"an outage does not count, also past later output": {func(s *silence) {
			s.excused.Store(int64(5 * time.Minute))
			time.Sleep(time.Second)
			s.heard.Store(true)
		}, 410 * time.Second},
		"a busy driver does not count": {func(s *silence) {
			s.heldUp.Add(1)
			time.Sleep(5 * time.Minute)
			s.heldUp.Add(-1)
		}, 410 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, began := &silence{limit: time.Minute}, time.Now()
			ctx, stop := s.watch(t.Context())
			defer stop()
			time.Sleep(50 * time.Second)
			c.act(s)
			<-ctx.Done()
			if took := time.Since(began); (took - c.want).Abs() > 2*timeoutTick {
				t.Errorf("%s: it ended after %s, not %s", name, took, c.want)
			}
		})
	}
}
