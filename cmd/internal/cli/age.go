package cli

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// ParseAge reads a duration, or a whole number of days or weeks.
func ParseAge(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	if end := len(text) - 1; end > 0 {
		unit := map[byte]time.Duration{'d': 24 * time.Hour, 'w': 7 * 24 * time.Hour}[text[end]]
		n, err := strconv.ParseInt(text[:end], 10, 64)
		if err == nil && unit > 0 && n >= 0 && n <= int64(math.MaxInt64/unit) {
			return time.Duration(n) * unit, nil
		}
	}
	return 0, fmt.Errorf("--older-than takes an age such as 12h, 30d or 2w, not %q", text)
}
