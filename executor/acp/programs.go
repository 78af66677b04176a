package acp

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/geminiconfig"
	"github.com/vernier-loops/vernier/executor/internal/opencodeconfig"
	"github.com/vernier-loops/vernier/internal/disk"
)

// known is a program that this package can make ask before it acts.
type known struct {
	login   string
	can     executor.Capabilities
	prepare func(*adapter.Turn) (adapter.Launch, quirks, error)
	pin     func(p adapter.Program, source, into string) error
	examine func(ctx context.Context, p adapter.Program, source string) executor.Findings
	attach  func(p adapter.Program, c executor.Conversation, dir string) (*exec.Cmd, error)
}

// quirks are what a session must know of its program.
type quirks struct {
	// resume is the id of the session to take up, if there is one.
	resume string
	// configured says that the program's settings name the model, and that its adapter keeps the conversation.
	configured bool
	// mode, if set, is the one that holds the step's grants. A session may open in another, whatever the settings say.
	mode string
	// ownUsage says that the usage is heard elsewhere, as the program's messages give a wrong one.
	ownUsage bool
	// ownFiles says that the program must use the disk itself. It takes the client's "not found" as fatal,
	// and so could create no file.
	ownFiles bool
	// ready, if set, is asked before the prompt is sent. It has failed the turn if it says no.
	ready func() bool
	// thought, if set, hears the agent's thoughts.
	thought func([]byte)
}

func knownProgram(name string) *known {
	held := executor.Capabilities{
		MCP: true, Web: true, HidesSkills: true, ReadOnly: true, ScopedWrites: true, NoShell: true, Tokens: true,
		Commands: true, ServerTools: true, NoTools: true, Model: true,
	}
	switch name {
	case "opencode":
		held.Cost, held.Effort, held.Conversations = true, true, true
		return &known{
			login: opencodeconfig.Login, can: held, prepare: prepareOpencode, attach: opencodeconfig.Attach,
			pin: func(_ adapter.Program, source, into string) error { return opencodeconfig.Pin(source, into) },
			examine: func(_ context.Context, p adapter.Program, source string) executor.Findings {
				found := opencodeconfig.Examine(p, source)
				p.WarnOfInherited(&found, executor.InheritAgents)
				return found
			},
		}
	case "gemini":
		held.Effort = true
		return &known{
			login: geminiconfig.Login, can: held, prepare: prepareGemini,
			pin: geminiconfig.Pin, examine: examineGemini,
		}
	}
	return nil
}

func prepareOpencode(t *adapter.Turn) (adapter.Launch, quirks, error) {
	attempt, err := opencodeconfig.Prepare(t, true)
	if err != nil {
		return adapter.Launch{}, quirks{}, err
	}
	// It reports the tokens of its last call of the model as the turn's.
	q := quirks{
		resume: attempt.Session, configured: true, mode: "vernier", ownUsage: true, ready: attempt.RequirePlugin,
	}
	return attempt.Launch, q, nil
}

func prepareGemini(t *adapter.Turn) (adapter.Launch, quirks, error) {
	home, err := geminiconfig.NewHome(t, true)
	if err != nil {
		return adapter.Launch{}, quirks{}, err
	}
	return home.Launch, quirks{configured: true, ownFiles: true, thought: home.Launch.Log}, nil
}

func examineGemini(ctx context.Context, p adapter.Program, source string) executor.Findings {
	found := geminiconfig.Examine(ctx, p, source)
	found.Kept = slices.DeleteFunc(found.Kept, func(line string) bool {
		lost := strings.Contains(line, "Tool hook in ")
		if lost {
			found.Warnings = append(found.Warnings, line+` does not run over ACP; the executor "gemini" runs it`)
		}
		return lost
	})
	return found
}

// sessionFile has the id of an unknown program's session. The conversation itself stays with the program.
const sessionFile = "acp-session"

// unknownProgram decides whether such a program can take up the attempt's conversation.
func unknownProgram(t *adapter.Turn) (quirks, error) {
	if !t.TakesUp() {
		return quirks{}, nil
	}
	c := t.Conversation
	if c.Branch {
		return quirks{}, fmt.Errorf("%w: the agent keeps it, and cannot make a copy of it as it was", adapter.ErrGone)
	}
	if id, _ := os.ReadFile(filepath.Join(c.Dir, sessionFile)); string(id) != c.ID {
		return quirks{}, adapter.ErrGone
	}
	return quirks{resume: c.ID}, nil
}

// keepSession notes the session of an unknown program, and reports whether that worked.
func keepSession(c *executor.Conversation, id string) bool {
	return disk.WriteFile(filepath.Join(c.Dir, sessionFile), []byte(id), 0o600) == nil
}
