package claude

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// failure returns what a result says went wrong, or nil. Its fields decide before its words.
func (s *stream) failure(e *event) *executor.Failure {
	said := cmp.Or(strings.Join(e.Errors, "; "), e.Result.String(), e.Subtype)
	fail := func(class executor.Class, message, advice string) *executor.Failure {
		return &executor.Failure{Class: class, Message: message, Advice: advice}
	}
	switch {
	case e.Subtype == "error_max_budget_usd":
		message := fmt.Sprintf("claude stopped at the $%.4g that was left of the budget", s.MaxUSD)
		return fail(executor.Budget, message, "")
	case e.Subtype != "success" && s.TakesUp() && s.session == "":
		return fail(executor.Gone, said, "")
	case e.Subtype != "success":
		return fail(executor.Failed, said, "")
	case e.TerminalReason == "hook_stopped":
		return fail(executor.Failed, "a hook stopped the turn", "")
	case s.message == "" && strings.Contains(said, "blocked by hook"):
		// The message goes on with the whole prompt.
		reason, _, _ := strings.Cut(refusalReason(said), "\n\n")
		return fail(executor.Setup, "the prompt was not sent. "+reason, "change what the step sends, or the hook")
	case len(e.StructuredOutput) > executor.MaxText:
		size := len(e.StructuredOutput)
		return fail(executor.Failed, fmt.Sprintf("the answer has %d bytes of JSON, over the limit of 1 MiB", size), "")
	case !e.IsError:
		return nil
	case e.StopReason == "refusal":
		return fail(executor.Declined, said, `reword the prompt, or choose another "model"`)
	case e.TerminalReason == "prompt_too_long":
		return fail(executor.Overflow, said, adapter.ShortenTask)
	case strings.HasSuffix(e.APIError, "credits_required"):
		return fail(executor.Setup, said, adapter.ChangePlan)
	case e.APIError == "org_disabled_credential":
		return fail(executor.Login, said, "")
	}
	f := adapter.Classify(e.APIErrorStatus, said, e.APIError, s.errorCode, e.APIErrorType)
	adapter.ResetsAt(&f, s.resets)
	return &f
}

// retryFailure describes the failed call that the program is about to repeat.
func (s *stream) retryFailure(e *event) executor.Failure {
	message := "the model's API could not be reached"
	if e.ErrorStatus != 0 {
		message = fmt.Sprintf("the model's API answered %d (%s)", e.ErrorStatus, e.Error.String())
	}
	f := adapter.Transient(e.ErrorStatus, message, e.Error.String())
	f.RetryAfter = adapter.Wait(e.RetryDelayMS / 1000)
	if f.Class == executor.RateLimit && time.Now().Before(s.resets) {
		f.Message = "the subscription's usage limit is reached"
		adapter.ResetsAt(&f, s.resets)
	}
	return f
}
