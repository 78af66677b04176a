package codex

import (
	"cmp"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

type event struct {
	Type    string
	Thread  string `json:"thread_id"`
	Message adapter.Value
	Error   struct{ Message adapter.Value }
	Item    item
	Usage   usage
}

type item struct {
	ID, Type, Status, Server, Tool                            string
	Text, Message, Command, Query, Arguments, Result, Changes adapter.Value
	Output                                                    adapter.Value `json:"aggregated_output"`
	Error                                                     struct{ Message adapter.Value }
}

func (it *item) paths() (paths []string) {
	var changes []struct{ Path string }
	adapter.Decode(it.Changes, &changes)
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return paths
}

type usage struct {
	Input  int `json:"input_tokens"`
	Cached int `json:"cached_input_tokens"`
	Output int `json:"output_tokens"`
}

func (u usage) total() executor.Usage {
	return executor.Usage{InputTokens: u.Input, CachedTokens: u.Cached, OutputTokens: u.Output}
}

// stream hears the events of one attempt.
type stream struct {
	*record
	schema *shape
	// hooksMark is as in privateHome.
	hooksMark string
	thread    string
	// ended is the message of the error that ended the turn, if one did.
	ended *string
}

func (s *stream) hear(line []byte) {
	var e event
	if !adapter.Decode(line, &e) {
		return
	}
	s.thread = cmp.Or(s.thread, e.Thread)
	s.catchUp(s.thread)
	switch e.Type {
	case "thread.started":
		if s.TakesUp() && s.thread != s.Conversation.ID {
			s.Fail(executor.Failure{Class: executor.Gone, Message: "codex began a new conversation"})
			s.Stop()
		}
	case "item.started", "item.completed":
		s.hearItem(&e)
	case "error":
		// Any other error of this kind is repeated by turn.failed, if it is final.
		if notice, ok := strings.CutPrefix(e.Message.String(), "Reconnecting... "); ok {
			s.reconnecting(notice)
		}
	case "turn.failed":
		s.ended = new(e.Error.Message.String())
		s.Fail(s.failure(*s.ended))
	case "turn.completed":
		s.complete(e.Usage.total())
	}
}

func (s *stream) reconnecting(notice string) {
	_, cause, _ := strings.Cut(notice, " (")
	f := adapter.Transient(0, cmp.Or(strings.TrimSuffix(cause, ")"), notice))
	s.Retrying(f)
	if f.Class == executor.RateLimit && f.RetryAfter == 0 {
		// The program would sleep for as long as a Retry-After header says, and does not tell how long that is.
		s.Fail(f)
		s.Stop()
	}
}

// complete ends a turn, after which the whole conversation has used total.
func (s *stream) complete(total executor.Usage) {
	s.total = total
	if !s.Counted() {
		s.countRest()
	}
	answer, whole := s.Answer.Whole()
	if whole && s.schema != nil {
		s.Output = s.schema.restore(answer)
	}
	if !s.Counted() && answer == "" {
		s.Fail(executor.Failure{
			Class:   executor.Setup,
			Message: "codex ended its turn without calling its model",
			Advice:  "see whether one of your UserPromptSubmit hooks refuses the step's prompt",
		})
		return
	}
	s.Finish()
}

// countRest counts an attempt whose calls were not recorded one by one.
func (s *stream) countRest() {
	own := s.total
	if s.Conversation != nil {
		own.InputTokens -= s.Conversation.Total.InputTokens
		own.CachedTokens -= s.Conversation.Total.CachedTokens
		own.OutputTokens -= s.Conversation.Total.OutputTokens
	}
	s.SetUsage(own)
}

func (s *stream) hearItem(e *event) {
	if e.Item.Type == "error" {
		return
	}
	s.Working()
	s.checkHooks()
	switch e.Type + " " + e.Item.Type {
	case "item.completed agent_message":
		s.Answer.Reset()
		e.Item.Text.CopyTo(&s.Answer)
	case "item.started command_execution":
		s.Using("Run", e.Item.Command.String())
	case "item.completed command_execution":
		s.commandRan = s.commandRan || e.Item.Status == "completed"
		s.checkSandbox(e.Item.Output.String())
		s.Ran(e.Item.Command.String(), e.Item.Output)
	case "item.started mcp_tool_call":
		s.Using(e.Item.Server, e.Item.Tool)
	case "item.completed web_search":
		s.Using("Search", e.Item.Query.String())
	case "item.completed file_change":
		for _, path := range e.Item.paths() {
			s.Using("Edit", path)
		}
	}
}

func (s *stream) checkHooks() {
	if s.hooksMark != "" && !adapter.Exists(s.hooksMark) {
		s.Fail(executor.Failure{
			Class:   executor.Setup,
			Message: "codex did not run the hooks that guard the step",
			Advice:  "see whether an administrator allows only managed hooks, or update vernier",
		})
		s.Stop()
	}
}

// end reads what the program recorded last, once it is gone.
func (s *stream) end() {
	s.catchUp(s.thread)
	if !s.Counted() {
		s.countRest()
	}
	if s.ended != nil {
		s.Fail(s.failure(*s.ended))
	}
	if s.Conversation != nil && recordOf(s.dir, s.thread) != "" {
		s.Kept = &executor.Kept{ID: s.thread, Total: s.total, Compacted: s.compacted}
	}
}
