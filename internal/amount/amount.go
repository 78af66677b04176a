// Package amount writes the amounts that stored summaries and the views share.
package amount

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// USD writes a known cost. One that is not zero never looks like zero.
func USD(usd float64) string {
	switch {
	case usd > 0 && usd < 0.0001:
		return "<$0.0001"
	case usd > 0 && usd < 0.01:
		return fmt.Sprintf("$%.4f", math.Round(usd*10_000)/10_000)
	}
	return fmt.Sprintf("$%.2f", math.Round(usd*100)/100)
}

// Count writes "1 run" or "2 runs".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Some lists names, and only counts those past the first most: "a, b and 3 more".
func Some(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
