package view

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/amount"
)

// The page's amounts.js writes amounts in the same way. Tests hold both to testdata/amounts.json.
// A half is rounded away from zero, where the verbs of fmt would round it to the even digit.

// Percent writes a rate from 0 to 1. It never rounds a failure away, nor a success.
func Percent(rate float64) string {
	whole := int(math.Round(100 * rate))
	if rate > 0 && rate < 1 {
		whole = min(max(whole, 1), 99)
	}
	return strconv.Itoa(whole) + "%"
}

// Points writes the difference of two rates, with its sign.
func Points(gap float64) string { return fmt.Sprintf("%+d", int(math.Round(100*gap))) }

// Duration cuts off what is too fine to matter, as a clock does: 40ms, 3.2s, 4m07s, 2h05m.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(d.Milliseconds(), 0))
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Truncate(100*time.Millisecond).Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
}

// Millis returns a stored number of milliseconds as a duration.
func Millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

// Limit writes a time as a loop file would: 45m, not 45m0s.
func Limit(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Tokens writes a count as 950, 48.2k or 2M.
func Tokens(n int) string { return scaled(float64(n), "", "k", "M") }

// Bytes writes a size as 950 B, 4.2 KB or 31 MB.
func Bytes(n int64) string { return scaled(float64(n), " B", " KB", " MB", " GB", " TB") }

// scaled writes a count in the largest unit that suits it, each 1000 times the one before, to one decimal place.
func scaled(n float64, units ...string) string {
	size := 1.0
	for len(units) > 1 && math.Round(n*10/size) >= 10_000 {
		size, units = size*1000, units[1:]
	}
	return strconv.FormatFloat(math.Round(n*10/size)/10, 'f', -1, 64) + units[0]
}

// USD writes a known cost. One that is not zero never looks like zero.
func USD(usd float64) string { return amount.USD(usd) }

// Cost writes the cost of attempts of which some reported none: "$?" if nothing is known, and "$0.41+?" for a part.
func Cost(usd float64, unknown int) string {
	switch {
	case unknown == 0:
		return USD(usd)
	case usd == 0:
		return "$?"
	}
	return USD(usd) + "+?"
}

// Count writes "1 run" or "2 runs".
func Count(n int, noun string) string { return amount.Count(n, noun) }

// Digest shortens "sha256:..." to its first twelve digits.
func Digest(digest string) string { return digest[:min(len(digest), len("sha256:")+12)] }

// Ago says how long before now something was: "just now", "5m ago", and a date after a month.
func Ago(then, now time.Time) string {
	switch d := now.Sub(then); {
	case then.Unix() <= 0:
		return "unknown"
	case d < -time.Minute || d > 30*24*time.Hour:
		return then.Local().Format(time.DateOnly)
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%dm ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh ago", d/time.Hour)
	default:
		return fmt.Sprintf("%dd ago", d/(24*time.Hour))
	}
}
