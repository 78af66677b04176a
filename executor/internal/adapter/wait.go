package adapter

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/executor"
)

const (
	// longestOutage is how long a program may go on repeating failed calls once its turn has cost something.
	longestOutage = 2 * time.Minute
	// longestFirstWait is how long it may pause before its turn has cost anything. Stopping it then loses nothing.
	longestFirstWait = 15 * time.Second
	// farthestReset is how far ahead the end of a usage limit is believed.
	farthestReset = 366 * 24 * time.Hour
)

const amountPattern = `(\d{1,9}(?:\.\d+)?) ?` +
	`(ms|milliseconds?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)`

var (
	amountInProse = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(amountPattern) })
	// "try again in 1.2s", "reset after 21h3m10s", "Try again in ~173 min", "try again in 2 days 3 hours"
	waitInProse = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:try again|retry|resets?) (?:in|after) ~?(?:` + amountPattern + `,? ?)+`)
	})
	// "try again at 1:40 PM", "try again at Dec 29th, 2026 10:44 AM"
	timeInProse = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`try again at (?:(\w{3} \d\d?)\w\w,( \d{4}) )?(\d\d?:\d\d [ap]m)`)
	})
)

// Wait returns a number of seconds that a program reported, as a duration of at most a week.
func Wait(seconds float64) time.Duration {
	return time.Duration(min(max(seconds, 0), 7*24*3600) * float64(time.Second))
}

// ResetsAt notes when a usage limit ends. A time that has passed, or is over a year away, says nothing.
func ResetsAt(f *executor.Failure, at time.Time) {
	if wait := time.Until(at); wait > 0 && wait <= farthestReset && f.Class == executor.RateLimit {
		f.ResetAt, f.RetryAfter = at, Wait(wait.Seconds())
	}
}

// readWait finds in a failure's message how long to wait.
func readWait(f *executor.Failure, now time.Time) {
	message := strings.ToLower(f.Message)
	at := namedTime(message, now)
	if at.IsZero() {
		at = now.Add(namedWait(message))
	}
	wait := at.Sub(now)
	f.RetryAfter = Wait(wait.Seconds())
	// A wait of seconds is a provider's pacing, and no usage limit.
	if f.Class == executor.RateLimit && wait > time.Minute && wait <= farthestReset {
		f.ResetAt = at
	}
}

func namedWait(message string) time.Duration {
	var seconds float64
	for _, found := range amountInProse().FindAllStringSubmatch(waitInProse().FindString(message), -1) {
		amount, _ := strconv.ParseFloat(found[1], 64)
		unit := map[byte]float64{'d': 86400, 'h': 3600, 'm': 60, 's': 1}[found[2][0]]
		if found[2] == "ms" || strings.HasPrefix(found[2], "milli") {
			unit = 0.001
		}
		seconds += amount * unit
	}
	return time.Duration(min(seconds, farthestReset.Seconds()) * float64(time.Second))
}

// namedTime returns the end of the minute that a message names in local time. With no date it means today.
func namedTime(message string, now time.Time) time.Time {
	found := timeInProse().FindStringSubmatch(message)
	if found == nil {
		return time.Time{}
	}
	day := found[1] + found[2]
	if day == "" {
		day = now.Format("Jan 2 2006")
	}
	at, err := time.ParseInLocation("Jan 2 2006 3:04 pm", day+" "+found[3], now.Location())
	if err != nil {
		return time.Time{}
	}
	return at.Add(time.Minute)
}

// Retrying notes that the program is about to repeat a failed call. Until the turn has cost something, the program
// gets one more try. After that it may wait out a short outage. Otherwise it is stopped, and the engine waits.
func (t *Turn) Retrying(f executor.Failure) {
	if t.retries == 0 {
		t.failingSince = time.Now()
	}
	t.retries++
	t.retried = f.Message
	goOn := t.retries == 1 && f.RetryAfter <= longestFirstWait
	if t.worked && (f.Class == executor.Outage || f.Class == executor.RateLimit) {
		goOn = time.Since(t.failingSince)+f.RetryAfter <= longestOutage
	}
	if !goOn {
		t.Fail(f)
		t.Stop()
		return
	}
	// Not every program says how long it pauses.
	t.Progress(executor.Progress{Waits: max(f.RetryAfter, longestOutage-time.Since(t.failingSince))})
}
