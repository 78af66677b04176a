package claude

import (
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// input is the program's stdin. It takes the prompt, and stays open for notes
// and for the answers to the program's questions.
type input struct {
	*adapter.Outbox
	// silence closes the input of a program that has printed nothing. Such a one is a wrapper that first reads
	// its input to the end, which would never come.
	silence *time.Timer
}

// How long a program may print nothing. Once its input is closed, it refuses what it would have asked about.
// The longer time is for a step whose `writes` may name a protected file or has exceptions.
var shortSilence, longSilence = 3 * time.Second, 15 * time.Second

func newInput(writes []string) *input {
	limit := shortSilence
	if strings.ContainsAny(strings.Join(writes, ""), ".!") {
		limit = longSilence
	}
	outbox := adapter.NewOutbox()
	// The program answers this at once, where its first event waits for the MCP servers to start.
	ping := map[string]string{"subtype": "get_binary_version"}
	outbox.Send(map[string]any{"type": "control_request", "request_id": "ping", "request": ping})
	return &input{outbox, time.AfterFunc(limit, outbox.Close)}
}

// say sends a message of the user's. It reports false if the input is closed.
func (in *input) say(text string) bool {
	return in.Send(map[string]any{"type": "user", "message": map[string]string{"role": "user", "content": text}})
}

// answer replies to a question. An empty refusal allows the call.
func (in *input) answer(id, refusal string) {
	verdict := map[string]string{"behavior": "allow"}
	if refusal != "" {
		verdict = map[string]string{"behavior": "deny", "message": refusal}
	}
	in.respond(map[string]any{"subtype": "success", "request_id": id, "response": verdict})
}

// decline replies to a request of a kind that vernier does not serve, such as an MCP server's form to fill in.
func (in *input) decline(id string) {
	in.respond(map[string]any{"subtype": "error", "request_id": id, "error": "nobody is there to answer"})
}

func (in *input) respond(response map[string]any) {
	in.Send(map[string]any{"type": "control_response", "response": response})
}

func (in *input) close() {
	in.silence.Stop()
	in.Close()
}
