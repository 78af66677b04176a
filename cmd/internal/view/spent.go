package view

import (
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// CostInWords is Cost for a sentence. It is empty for work that is free.
func CostInWords(s history.Spent) string {
	switch {
	case s.Unpriced == 0 && s.USD == 0:
		return ""
	case s.Unpriced == 0:
		return USD(s.USD)
	case s.USD == 0:
		return "cost unknown"
	}
	return "at least " + USD(s.USD)
}

// Spent sets time, tokens and cost beside the budget.
func Spent(s history.Spent, b journal.Budget) (line Styled) {
	// A limit of 0 means none.
	add := func(text string, used, limit float64, limitText string) {
		switch {
		case limit == 0:
			line = line.Item(Plain, text)
		case used >= limit:
			line = line.Item(Red, text+" of "+limitText)
		case used >= 0.8*limit:
			line = line.Item(Yellow, text+" of "+limitText)
		default:
			line = line.Item(Plain, text+" of "+limitText)
		}
	}
	add(Duration(Millis(s.TimeMs)), float64(s.TimeMs), float64(b.TimeMs), Limit(Millis(b.TimeMs)))
	if b.Tokens > 0 {
		add(Tokens(s.Tokens), float64(s.Tokens), float64(b.Tokens), Tokens(b.Tokens)+" tokens")
	} else if s.Tokens > 0 {
		line = line.Item(Plain, Tokens(s.Tokens)+" tokens")
	}
	switch {
	case b.USD > 0 && s.Unpriced == 0:
		add(USD(s.USD), s.USD, b.USD, USD(b.USD))
	case b.USD > 0 && s.USD == 0:
		line = line.Item(Plain, "cost unknown, limit "+USD(b.USD))
	default:
		add(CostInWords(s), s.USD, b.USD, USD(b.USD))
	}
	return line
}

// TotalCost is Cost for the totals of runs. "~" leads one that is partly estimated, and "-" is work that is free.
func TotalCost(t history.Totals) string {
	var usd float64
	if t.CostUSD != nil {
		usd = *t.CostUSD
	}
	switch {
	case usd == 0 && t.UnknownCostAttempts == 0:
		return "-"
	case t.EstimatedUSD > 0:
		return "~" + Cost(usd, t.UnknownCostAttempts)
	}
	return Cost(usd, t.UnknownCostAttempts)
}
