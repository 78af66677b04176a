package conformance

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
)

// Each of these MCP servers has the tools echo and other. Both answer with their text and
// the credential that the server was given.

const echoTools = `{"tools": [
  {"name": "echo", "description": "Repeats text.", "inputSchema": ` + echoInput + `},
  {"name": "other", "description": "Repeats text too.", "inputSchema": ` + echoInput + `}
]}`

const echoInput = `{"type": "object", "properties": {"text": {"type": "string"}}}`

const echoServer = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: () => ({
      protocolVersion: params.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "echo", version: "1" },
    }),
    "tools/list": () => (` + echoTools + `),
    "tools/call": () => ({
      content: [{ type: "text", text: params.arguments.text + " with " + process.env.TEAM_TOKEN }],
    }),
  }[method]?.();
  const error = result ? undefined : { code: -32601, message: "Method not found" };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error }));
});
`

func (s *Step) localServer(name, secret string) executor.Server {
	script := s.Put("../server.cjs", echoServer)
	return executor.Server{
		Name:    name,
		Command: "node",
		Args:    []string{script},
		Env:     map[string]string{"TEAM_TOKEN": secret},
	}
}

func remoteServer(t testing.TB, name, secret string) executor.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			ID     any
			Method string
			Params struct {
				ProtocolVersion string
				Arguments       struct{ Text string }
			}
		}
		if json.NewDecoder(r.Body).Decode(&request) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		// Copilot CLI hides from the model whatever follows the word Bearer.
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		reply := object{"jsonrpc": "2.0", "id": request.ID}
		switch {
		case request.ID == nil:
			w.WriteHeader(http.StatusAccepted)
			return
		case request.Method == "initialize":
			reply["result"] = object{
				"protocolVersion": request.Params.ProtocolVersion,
				"capabilities":    object{"tools": object{}},
				"serverInfo":      object{"name": "echo", "version": "1"},
			}
		case request.Method == "tools/list":
			reply["result"] = json.RawMessage(echoTools)
		case request.Method == "tools/call":
			reply["result"] = object{
				"content": []any{
					object{
						"type": "text",
						"text": request.Params.Arguments.Text + " with " + token,
					},
				},
			}
		default:
			reply["error"] = object{"code": -32601, "message": "Method not found"}
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, encode(reply))
	}))
	t.Cleanup(server.Close)
	return executor.Server{
		Name:    name,
		URL:     server.URL + "/mcp",
		Headers: map[string]string{"Authorization": "Bearer " + secret},
	}
}
