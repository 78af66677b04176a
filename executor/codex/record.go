package codex

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// record follows the files in which the program keeps a conversation. They have what its events lack: the usage of
// each call, subagents' too, the calls that were refused, compactions, the code of an error and a limit's end.
type record struct {
	*adapter.Turn
	dir string
	// read is how many bytes of each file have been heard, or were there before the attempt.
	read  map[string]int64
	calls adapter.Calls
	// answered holds the responses that have been counted. A subagent's file may repeat its parent's.
	answered map[string]bool

	total     executor.Usage
	compacted bool
	errorInfo []byte
	limitEnds time.Time
	// commandRan says that the sandbox has worked.
	commandRan bool
}

type recordLine struct {
	Type    string
	Payload struct {
		Type, Name, Model, Role  string
		Content                  []struct{ Text adapter.Value }
		CallID                   string `json:"call_id"`
		ResponseID               string `json:"response_id"`
		Arguments, Input, Output adapter.Value
		Usage                    usage
		Info                     *struct {
			Total usage `json:"total_token_usage"`
		}
		RateLimits struct{ Primary, Secondary window } `json:"rate_limits"`
		Error      struct {
			Info adapter.Value `json:"codex_error_info"`
		}
	}
}

type window struct {
	UsedPercent float64 `json:"used_percent"`
	ResetsAt    int64   `json:"resets_at"`
}

// newRecord follows what is added to the files in dir from now on. With no dir there is nothing to follow.
func newRecord(t *adapter.Turn, dir string) *record {
	r := &record{Turn: t, dir: dir, read: recordFiles(dir), answered: map[string]bool{}}
	if t.Conversation != nil {
		r.total = t.Conversation.Total
	}
	return r
}

// recordFiles returns the size of each file of a conversation.
func recordFiles(dir string) map[string]int64 {
	sizes := map[string]int64{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".jsonl") {
			if info, err := entry.Info(); err == nil {
				sizes[path] = info.Size()
			}
		}
		return nil
	})
	return sizes
}

// recordOf returns the file of a thread, or "" if dir has none.
func recordOf(dir, thread string) string {
	for path, size := range recordFiles(dir) {
		if thread != "" && size > 0 && strings.HasSuffix(path, "-"+thread+".jsonl") {
			return path
		}
	}
	return ""
}

// catchUp hears the lines that have been added. thread is the id of the main agent's thread.
func (r *record) catchUp(thread string) {
	for path, size := range recordFiles(r.dir) {
		if size > r.read[path] {
			main := strings.HasSuffix(path, "-"+thread+".jsonl")
			r.read[path] = adapter.FollowLines(path, r.read[path], func(line []byte) { r.hear(line, main) })
		}
	}
}

func (r *record) hear(line []byte, main bool) {
	var l recordLine
	if !adapter.Decode(line, &l) {
		return
	}
	switch p := &l.Payload; cmp.Or(p.Type, l.Type) {
	case "token_usage_record":
		if !r.answered[p.ResponseID] {
			r.answered[p.ResponseID] = p.ResponseID != ""
			r.AddUsage(p.Usage.total())
		}
		if main {
			r.Answerer = p.Model
		}
	case "message":
		if main {
			r.hearMessage(&l)
		}
	case "function_call", "custom_tool_call":
		if main {
			r.Replied()
		}
		r.calls.Open(p.CallID, callIn(p.Name, cmp.Or(p.Arguments.String(), p.Input.String())))
	case "function_call_output", "custom_tool_call_output":
		r.hearOutput(r.calls.Close(p.CallID), p.Output)
	case "compacted":
		r.compacted = r.compacted || main
	case "token_count":
		if main && p.Info != nil {
			r.total = p.Info.Total.total()
		}
		for _, w := range []window{p.RateLimits.Primary, p.RateLimits.Secondary} {
			if ends := time.Unix(w.ResetsAt, 0); w.UsedPercent >= 100 && ends.After(r.limitEnds) {
				r.limitEnds = ends
			}
		}
	case "task_complete":
		if main {
			r.errorInfo = append([]byte(nil), p.Error.Info...)
		}
	}
}

// hearMessage follows a person's notes into the conversation, and to the model's next words.
func (r *record) hearMessage(l *recordLine) {
	if l.Payload.Role == "assistant" {
		r.Replied()
		return
	}
	for _, block := range l.Payload.Content {
		r.Told(block.Text)
	}
}
