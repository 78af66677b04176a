package history

import (
	"math"

	"github.com/vernier-loops/vernier/journal"
)

// counts adds up attempts.
type counts struct {
	attempts, passed, failed   int64
	firstAttempts, firstPassed int64
	loaded                     int64
	input, output, cached      int64
	durationMs                 int64
	// nanoUSD is the known cost. costed counts the attempts that reported one, and unknown those that did not.
	nanoUSD, costed, unknown int64
	// priceable counts the attempts that reported tokens and no cost, and the other two are their tokens.
	priceable                     int64
	unpricedInput, unpricedOutput int64
}

func (n *counts) add(m *counts) {
	n.attempts += m.attempts
	n.passed += m.passed
	n.failed += m.failed
	n.firstAttempts += m.firstAttempts
	n.firstPassed += m.firstPassed
	n.loaded += m.loaded
	n.input += m.input
	n.output += m.output
	n.cached += m.cached
	n.durationMs += m.durationMs
	n.nanoUSD += m.nanoUSD
	n.costed += m.costed
	n.unknown += m.unknown
	n.priceable += m.priceable
	n.unpricedInput += m.unpricedInput
	n.unpricedOutput += m.unpricedOutput
}

// spent counts one attempt's usage.
func spent(u journal.Usage, executorID string) counts {
	n := counts{
		input:      int64(u.InputTokens),
		output:     int64(u.OutputTokens),
		cached:     int64(u.CachedTokens),
		durationMs: u.DurationMs,
	}
	tokens := n.input+n.output > 0
	switch {
	case u.CostUSD != nil:
		// A free attempt, as after a rate limit, must not make a sum of unknowns read as zero.
		n.nanoUSD = toNano(*u.CostUSD)
		if tokens || n.nanoUSD > 0 {
			n.costed = 1
		}
	case tokens:
		n.unknown, n.priceable, n.unpricedInput, n.unpricedOutput = 1, 1, n.input, n.output
	case executorID != journal.ScriptExecutor && executorID != journal.MemoryExecutor:
		n.unknown = 1
	}
	return n
}

// Prices are USD per million tokens.
type Prices struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
}

// Totals is what some attempts consumed.
type Totals struct {
	Attempts     int `json:"attempts"`
	InputTokens  int `json:"inputTokens"`
	OutputTokens int `json:"outputTokens"`
	CachedTokens int `json:"cachedTokens"`
	// CostUSD leaves out the UnknownCostAttempts, so with any of those it is a
	// lower bound. It is nil if they are all that there is to pay for.
	CostUSD             *float64 `json:"costUsd"`
	UnknownCostAttempts int      `json:"unknownCostAttempts"`
	// EstimatedUSD is the part of CostUSD that comes from StatsOptions.Prices.
	EstimatedUSD float64 `json:"estimatedUsd,omitempty"`
	// DurationMs is the sum over attempts, also those that ran side by side.
	DurationMs int64 `json:"durationMs"`
}

func (n counts) totals(prices *Prices) Totals {
	t := Totals{
		Attempts: int(n.attempts), InputTokens: int(n.input), OutputTokens: int(n.output), CachedTokens: int(n.cached),
		DurationMs: n.durationMs,
	}
	if prices != nil {
		estimate := toNano((float64(n.unpricedInput)*prices.Input + float64(n.unpricedOutput)*prices.Output) / 1e6)
		t.EstimatedUSD = toUSD(estimate)
		n.nanoUSD, n.costed, n.unknown = n.nanoUSD+estimate, n.costed+n.priceable, n.unknown-n.priceable
	}
	t.UnknownCostAttempts = int(n.unknown)
	if n.costed > 0 || n.unknown == 0 {
		t.CostUSD = new(toUSD(n.nanoUSD))
	}
	return t
}

// Costs are added up as integers, so that a sum does not depend on its order.
func toNano(usd float64) int64 { return int64(math.Round(usd * 1e9)) }
func toUSD(nano int64) float64 { return float64(nano) / 1e9 }
