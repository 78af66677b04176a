package conformance

import (
	"io/fs"
	"math"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
)

// limitAndConversation cuts a turn with a usage limit, and then takes its conversation up: as a branch
// on another machine, where it was, and after its files are lost.
func limitAndConversation(c *trial) {
	reset := time.Now().Add(3 * time.Hour)
	c.Prompt = "FIRST-PROMPT"
	c.play(Replies(Read(c.Put("notes.txt", "READ-ONCE\n")), Reply{Status: http.StatusTooManyRequests, ResetAt: reset}))
	cut := c.Step.Run(c.Context(), c.new())
	if cut.Failure == nil || cut.Failure.Class != executor.RateLimit {
		c.Fatalf("the failure is %+v, want a rate limit", cut.Failure)
	}
	named := cut.Failure.ResetAt
	if named.IsZero() {
		named = time.Now().Add(cut.Failure.RetryAfter)
	}
	c.shows(lineReset, named.Sub(reset).Abs() < 3*time.Minute)
	c.claim(lineConversations, c.can.Conversations, cut.Kept != nil)
	if cut.Kept == nil {
		return
	}
	c.holdsNoCredential(c.Conversation.Dir)

	elsewhere := newTrial(c.T, c.suite, c.place, c.stated)
	if err := os.CopyFS(elsewhere.Conversation.Dir, os.DirFS(c.Conversation.Dir)); err != nil {
		c.Fatal(err)
	}
	elsewhere.Conversation.Branch = true
	branched := elsewhere.takeUp(cut.Kept, "BRANCH-PROMPT")

	continued := c.takeUp(cut.Kept, "SECOND-PROMPT")
	c.expect(!c.server.Saw("BRANCH-PROMPT"), "a branch changed the conversation that it came from")
	if c.can.Cost {
		same := branched.Usage.CostUSD != nil && continued.Usage.CostUSD != nil &&
			math.Abs(*branched.Usage.CostUSD-*continued.Usage.CostUSD) < 1e-9
		c.expect(same, "the same call has two costs")
		// Each of the three attempts made one call that was answered.
		if same && cut.Usage.CostUSD != nil {
			first, second := *cut.Usage.CostUSD, *continued.Usage.CostUSD
			c.expect(second > 0 && second < 1.5*first, "one call cost $%v, and the next $%v", first, second)
		}
	}

	c.Conversation = &executor.Conversation{Dir: c.TempDir(), ID: continued.Kept.ID, Total: continued.Kept.Total}
	calls := len(c.server.Requests())
	lost := c.Step.Run(c.Context(), c.new()).Failure
	c.expect(lost != nil && lost.Class == executor.Gone, "with no files, the failure is %+v", lost)
	c.expect(len(c.server.Requests()) == calls, "a conversation that is gone was paid for")
}

// takeUp sends one more message, and checks that the model gets the whole conversation and is paid once.
func (c *trial) takeUp(kept *executor.Kept, prompt string) executor.Result {
	c.Conversation.ID, c.Conversation.Total, c.Prompt = kept.ID, kept.Total, prompt
	c.play(Replies(Reply{Text: "Answer to " + prompt}))
	result := c.Pass(c.new())

	for _, text := range []string{"FIRST-PROMPT", "READ-ONCE", prompt} {
		c.expect(strings.Contains(c.lastRequest().Text, text), "after %s, the model does not have %s", prompt, text)
	}
	c.expect(result.Text == "Answer to "+prompt, "Text = %q", result.Text)
	if u := result.Usage; c.can.Tokens {
		c.expect(u.InputTokens == InputTokens && u.OutputTokens == OutputTokens, "one call is counted as %+v", u)
	}
	if result.Kept == nil {
		c.Fatalf("after %s, no conversation is kept", prompt)
	}
	return result
}

func (c *trial) holdsNoCredential(dir string) {
	credentials := []string{Key}
	if c.home != nil && c.home.Token != "" {
		credentials = append(credentials, c.home.Token)
	}
	files := os.DirFS(dir)
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := fs.ReadFile(files, name)
		for _, credential := range credentials {
			c.expect(!strings.Contains(string(content), credential), "%s holds a credential", name)
		}
		return nil
	})
}
