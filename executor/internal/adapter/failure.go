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

var (
	statusInProse = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:^|\b(?:status(?: ?code)?|http|api error|error|code)\\*"?[:= ] ?)([45]\d\d)\b`)
	})
	waitInProse = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(?:try again|retry) (?:in|after) (\d{1,6}(?:\.\d+)?) ?(ms|s|m|h)`)
	})
)

// Classify gives the failure that an error of a model's API stands for.
// A status of zero is looked for in the message.
func Classify(status int, message string) executor.Failure {
	if found := statusInProse().FindStringSubmatch(message); status == 0 && found != nil {
		status, _ = strconv.Atoi(found[1])
	}
	lower := strings.ToLower(message)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(lower, phrase) })
	}
	f := executor.Failure{Class: executor.Failed, Message: message}
	switch {
	case status == 402 || says("insufficient_quota", "credit balance", "insufficient credit", "insufficient balance") ||
		says("exceeded your current quota") && !says("retry in"):
		// Some providers send this as a 429, but waiting does not cure it.
		f.Class, f.Advice = executor.Setup, "add credit to the account, or raise its spending limit"
	case status == 401 || status == 403:
		f.Class = executor.Login
	case status == 429:
		f.Class = executor.RateLimit
	case status == 408 || status >= 500:
		f.Class = executor.Outage
	case says("api key", "api_key", "api-key", "apikey", "unauthorized", "unauthenticated", "authentication", "auth method", "not logged in",
		"/login", "sign in again", "log in again", "token has expired", "token expired", "refresh token"):
		f.Class = executor.Login
	case status == 404 || says("model not found", "modelnotfound", "model_not_found", "unknown model", "no models available", "no model selected"):
		f.Class, f.Advice = executor.Setup, `check the executor's "model", and the provider's address`
	case status != 0:
	case says("rate limit", "rate_limit", "rate-limit", "too many requests", "usage limit", "hit your limit", "resource_exhausted", "quota"):
		f.Class = executor.RateLimit
	case says(
		"overloaded",
		"high demand",
		"at capacity",
		"service unavailable",
		"internal server error",
		"bad gateway",
		"fetch failed",
		"connection error",
		"connection refused",
		"connection reset",
		"connection failed",
		"unable to connect",
		"cannot connect",
		"error sending request",
		"stream disconnected",
		"socket hang up",
		"request timed out",
		"network error",
		"econnrefused",
		"econnreset",
		"enotfound",
		"etimedout",
		"eai_again",
	):
		f.Class = executor.Outage
	}
	if found := waitInProse().FindStringSubmatch(lower); found != nil {
		f.RetryAfter, _ = time.ParseDuration(found[1] + found[2])
	}
	return f
}

// Wait returns a number of seconds that a program reported, as a duration of at most a week.
func Wait(seconds float64) time.Duration {
	return time.Duration(min(max(seconds, 0), 7*24*3600) * float64(time.Second))
}

// Transient classifies an error that the program thinks worth trying again.
func Transient(status int, message string) executor.Failure {
	f := Classify(status, message)
	if f.Class == executor.Failed {
		f.Class = executor.Outage
	}
	return f
}
