package geminiconfig

import (
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// notices hears what the program has no event for. Over ACP it holds back its
// stderr until it exits, and tells of a retry as if that were a thought.
func notices(t *adapter.Turn) func([]byte) {
	return func(line []byte) {
		switch text := string(line); {
		case strings.Contains(text, "Policy file error in policy.toml"):
			// The program would go on without the rule, which may be a denial.
			t.Fail(executor.Failure{
				Class:   executor.Setup,
				Message: "gemini refused a rule of the step's policy",
				Advice:  "see its stderr; simplify the step's writes, or correct your own policies",
			})
			t.Stop()
		case strings.HasPrefix(text, "Attempt ") && strings.Contains(text, " Retrying "):
			_, cause, _ := strings.Cut(text, " failed")
			cause = strings.Replace(cause, " Retrying with backoff...", "", 1)
			t.Retrying(adapter.Transient(0, "the call to the model failed"+cause))
		case strings.HasPrefix(text, "[Retry ") && strings.Contains(text, " Retrying in "):
			_, cause, _ := strings.Cut(text[:strings.LastIndex(text, " Retrying in ")], "] ")
			t.Retrying(adapter.Transient(0, cause))
		}
	}
}
