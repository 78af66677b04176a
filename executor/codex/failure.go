package codex

import (
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// byCode classes the program's own codes for the end of a turn.
var byCode = map[string]executor.Failure{
	"context_window_exceeded":           {Class: executor.Overflow, Advice: adapter.ShortenTask},
	"usage_limit_exceeded":              {Class: executor.RateLimit},
	"rate_limit_exceeded":               {Class: executor.RateLimit},
	"api_key_spend_limit_exceeded":      {Class: executor.Setup, Advice: adapter.AddCredit},
	"project_spend_limit_exceeded":      {Class: executor.Setup, Advice: adapter.AddCredit},
	"organization_spend_limit_exceeded": {Class: executor.Setup, Advice: adapter.AddCredit},
	"model_not_found":                   {Class: executor.Setup, Advice: adapter.CheckModel},
	"sandbox_error":                     {Class: executor.Setup, Advice: sandboxAdvice},
	"unauthorized":                      {Class: executor.Login},
	"server_overloaded":                 {Class: executor.Outage},
	"internal_server_error":             {Class: executor.Outage},
	"flex_unavailable":                  {Class: executor.Outage},
	"policy_capacity_unavailable":       {Class: executor.Outage},
	"cyber_policy":                      {Class: executor.Declined},
	"bio_policy":                        {Class: executor.Declined},
	"misalignment_policy_violation":     {Class: executor.Declined},
}

// failure classes the error that ended a turn.
func (r *record) failure(message string) executor.Failure {
	// The error's info is a code, or a code with an HTTP status.
	var withStatus map[string]struct {
		Status int `json:"http_status_code"`
	}
	adapter.Decode(r.errorInfo, &withStatus)
	status := 0
	for _, info := range withStatus {
		status = info.Status
	}
	f := adapter.Classify(status, message)
	// One code stands for a usage limit and for an account with no credit, which only the words tell apart.
	known, ok := byCode[adapter.Value(r.errorInfo).String()]
	if ok && (known.Class != executor.RateLimit || f.Class != executor.Setup) {
		f.Class, f.Advice = known.Class, known.Advice
	}
	if r.TakesUp() && strings.Contains(message, "invalid_encrypted_content") {
		// The conversation holds reasoning that only another account can read.
		f.Class = executor.Gone
	}
	adapter.ResetsAt(&f, r.limitEnds)
	return f
}
