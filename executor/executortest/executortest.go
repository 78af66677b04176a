// Package executortest runs the real agent programs against a scripted model
// server, and offers the one conformance suite that every adapter passes.
//
// No model is involved: the server answers as its [Script] says, and the tests
// judge by the requests that it receives and by what is on the disk.
package executortest

import (
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

// Key is the dummy API key that the programs get.
const Key = conformance.Key

// The usage that the server reports for every reply. The input includes the cached part.
const (
	InputTokens  = conformance.InputTokens
	CachedTokens = conformance.CachedTokens
	OutputTokens = conformance.OutputTokens
)

type (
	// Server speaks the Anthropic Messages, OpenAI Responses, OpenAI Chat Completions and Gemini APIs at its URL.
	// Requests returns the model calls so far, and Saw reports whether a text was in any. Close stops it early.
	Server = conformance.Server

	// Request is one call that a Program made to its model. Body is the JSON as it was sent, and Text all the strings
	// in it. Tools names the tools on offer, and Results are those of the conversation's tool calls so far.
	Request = conformance.Request

	// A Script is a function from a Request to a Reply, which plays the model. It may be called concurrently.
	Script = conformance.Script

	// Reply is one answer of the scripted model. It says Text, and calls Tool with Args if that is set.
	// A Status refuses the request instead, with a RetryAfter or, at a usage limit, a ResetAt. Hang never answers.
	//
	// The functions that return one choose the tool of whichever program is asking, and call it
	// even if it is not on offer, as a model may.
	Reply = conformance.Reply

	// Step is an [executor.Request] in a scratch workdir, beside a scratch Home. A test fills it in, and makes the
	// attempt with Run, or with Pass if it must succeed. Put, Has and Path take a path relative to the workdir.
	// Heard is the progress that the attempt reported, and Answer returns what it wrote to Final.
	Step = conformance.Step
)

// Conformance runs the suite on one real program, named as for [Settings], in an empty home. It tries
// each capability whether or not the executor claims it, and fails on any difference.
func Conformance[E executor.Executor](t *testing.T, program string, newExecutor func(executor.Settings) E) {
	newAny := func(s executor.Settings) executor.Executor { return newExecutor(s) }
	conformance.Suite{Program: program, New: newAny}.Run(t)
}

// Main is the TestMain of a package whose tests run real programs.
func Main(m *testing.M) { conformance.Main(m) }

// Isolate runs the test binary again in a network namespace that has only loopback, and exits with its code.
// There it returns. The new environment has a scratch HOME, a PATH, and the variables named VERNIER_TEST_*.
func Isolate() { conformance.Isolate() }

// Tools returns the folder that .ci/install-agents fills: node/bin/node and node_modules are in it.
func Tools() string { return conformance.Tools() }

// Settings returns the settings with which a real program talks to server and to nothing else, and writes the
// program's own configuration into home. It fails the test if the program is not installed or the test is not
// isolated. The names "opencode-acp" and "gemini-acp" give settings for the acp executor.
func Settings(t testing.TB, program string, server *Server, home string) executor.Settings {
	t.Helper()
	return conformance.Settings(t, program, server, home)
}

// NewServer starts a server that ends with the test.
func NewServer(t testing.TB, script Script) *Server { return conformance.NewServer(t, script) }

// NewStep returns a read-only step. If the test fails, it logs what the program printed.
func NewStep(t testing.TB) *Step {
	t.Helper()
	return conformance.NewStep(t)
}

// Replies is a script that gives each conversation these replies in order,
// going by the number of tool results in it. The last one repeats.
func Replies(replies ...Reply) Script { return conformance.Replies(replies...) }

// Read reads the file at an absolute path.
func Read(path string) Reply { return conformance.Read(path) }

// Write creates the file at an absolute path.
func Write(path, content string) Reply { return conformance.Write(path, content) }

// Shell runs a command.
func Shell(command string) Reply { return conformance.Shell(command) }

// Invoke loads a natively delivered skill, which only Claude Code can do.
func Invoke(skill string) Reply { return conformance.Invoke(skill) }

// MCP calls a tool of an MCP server.
func MCP(server, tool string, args map[string]any) Reply { return conformance.MCP(server, tool, args) }

// Answer gives JSON as the answer: through the program's tool for structured
// output if it offers one, and otherwise as text. It belongs last in [Replies].
func Answer(document string) Reply { return conformance.Answer(document) }
