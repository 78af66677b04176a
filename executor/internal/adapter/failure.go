package adapter

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/executor"
)

// Advice for the failures that more than one program has.
const (
	AddCredit   = "add credit to the account, or raise its spending limit"
	ChangePlan  = `choose a "model" that the account's plan includes, or change the plan`
	CheckModel  = `check the executor's "model", and the provider's address`
	ShortenTask = "give the step less to read, or split it"
)

// A kind is the class of a failure, and what to do about it.
type kind struct {
	class  executor.Class
	advice string
}

// byCode knows the error codes of the providers' APIs.
var byCode = map[string]kind{
	"insufficient_quota":      {executor.Setup, AddCredit},
	"billing_error":           {executor.Setup, AddCredit},
	"usage_not_included":      {executor.Setup, ChangePlan},
	"model_not_found":         {executor.Setup, CheckModel},
	"context_length_exceeded": {executor.Overflow, ShortenTask},
	"request_too_large":       {executor.Overflow, ShortenTask},
	"usage_limit_reached":     {class: executor.RateLimit},
	"authentication_error":    {class: executor.Login},
	"invalid_api_key":         {class: executor.Login},
	"overloaded_error":        {class: executor.Outage},
}

// The words of each kind of failure, in lower case.
var (
	creditWords = []string{
		"insufficient_quota", "credit balance", "insufficient credit", "insufficient balance", "out of credits",
		"spend cap", "spending cap", "spend limit", "api usage limits", "usage credits required",
		"extra usage is required", "quota exceeded. check your plan",
	}
	planWords     = []string{"to use codex with your chatgpt plan", "not supported when using codex"}
	overflowWords = []string{
		"prompt is too long", "context window", "context_length_exceeded", "maximum context length",
		"exceeds the maximum number of tokens",
	}
	loginWords = []string{
		"api key", "api_key", "api-key", "apikey", "unauthorized", "unauthenticated", "authentication",
		"an auth method", "invalid auth method", "not logged in", "/login", "sign in again", "log in again",
		"token has expired", "token expired", "refresh token",
	}
	modelWords = []string{
		"model not found", "modelnotfound", "model_not_found", "unknown model", "no models available",
		"no model selected",
	}
	limitWords = []string{
		"rate limit", "rate_limit", "rate-limit", "too many requests", "usage limit", "hit your limit",
		"resource_exhausted", "quota",
	}
	outageWords = []string{
		"overloaded", "high demand", "at capacity", "service unavailable", "internal server error", "bad gateway",
		"fetch failed", "connection error", "connection refused", "connection reset", "connection failed",
		"unable to connect", "cannot connect", "error sending request", "stream disconnected", "socket hang up",
		"request timed out", "network error", "econnrefused", "econnreset", "enotfound", "etimedout", "eai_again",
	}
)

var statusInProse = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|\b(?:status(?: ?code)?|http|api error|error|code)\\*"?[:= ] ?)([45]\d\d)\b`)
})

// Classify gives the failure that an error of a model's API stands for. The first of the API's own error codes that
// is known decides, then the status, then the message. A status of zero is looked for in the message.
func Classify(status int, message string, codes ...string) executor.Failure {
	if found := statusInProse().FindStringSubmatch(message); status == 0 && found != nil {
		status, _ = strconv.Atoi(found[1])
	}
	k := kindOf(status, strings.ToLower(message), codes)
	f := executor.Failure{Class: k.class, Message: message, Advice: k.advice}
	readWait(&f, time.Now())
	return f
}

func kindOf(status int, message string, codes []string) kind {
	for _, code := range codes {
		if k, known := byCode[code]; known {
			return k
		}
	}
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
	}
	switch {
	// Providers send the first three as a 400 or a 429, though neither a retry nor a wait cures them.
	case status == 402, says(creditWords...), says("exceeded your current quota") && !says("retry in"):
		return kind{executor.Setup, AddCredit}
	case says(planWords...):
		return kind{executor.Setup, ChangePlan}
	case says(overflowWords...) && status != 429:
		return kind{executor.Overflow, ShortenTask}
	case status == 401, status == 403:
		return kind{class: executor.Login}
	case status == 429:
		return kind{class: executor.RateLimit}
	case status == 408, status >= 500:
		return kind{class: executor.Outage}
	case says(loginWords...):
		return kind{class: executor.Login}
	case status == 404, says(modelWords...):
		return kind{executor.Setup, CheckModel}
	case status == 0 && says(limitWords...):
		return kind{class: executor.RateLimit}
	case status == 0 && says(outageWords...):
		return kind{class: executor.Outage}
	}
	return kind{class: executor.Failed}
}

// Transient classifies an error that the program thinks worth trying again.
func Transient(status int, message string, codes ...string) executor.Failure {
	f := Classify(status, message, codes...)
	if f.Class == executor.Failed {
		f.Class = executor.Outage
	}
	return f
}
