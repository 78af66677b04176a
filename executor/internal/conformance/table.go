package conformance

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// The lines of the table that the rows judge. Each is the text of a line's first cell.
const (
	lineVersion       = "Version tested"
	lineNativeSkills  = "Loads skills by itself"
	lineHidesSkills   = "Skills that were not bound are hidden"
	lineReadOnly      = "A read-only step cannot write"
	lineScopedWrites  = "File tools are held to `writes`"
	lineArtifacts     = "A read-only step can write its artifacts"
	lineOwnArtifacts  = "File tools are held to `artifacts`"
	lineNoShell       = "No commands without `shell`"
	lineCommands      = "Held to a list of commands"
	lineNoTools       = "`reads: false` takes every tool"
	lineSandboxed     = "Commands run in an OS sandbox"
	lineRefusals      = "A refused write is reported"
	lineSchema        = "Structured output by schema"
	lineMCP           = "MCP servers"
	lineServerTools   = "One tool of an MCP server"
	lineWeb           = "`tools: [web]`"
	lineTokens        = "Tokens"
	lineCost          = "Cost, without `prices`"
	lineCutUsage      = "Tokens of an attempt that timed out"
	lineConversations = "Continues and branches a conversation"
	lineNotes         = "Takes a note in its running turn"
	lineReset         = "A usage limit's reset time is read"
	lineOutage        = "A turn outlasts an outage of 12 seconds"
	lineBuilds        = "Builds and tests a Go and an npm project"
	lineSubscription  = "A subscription login is used"
	lineNested        = "Nested instructions arrive"
	lineDenials       = "Your deny rules hold"
	lineHooks         = "Your guarding hooks hold"
	linePinned        = "A step cannot change either for the next"
)

const notRun = "not run"

// column maps the first cell of each line of a table to one program's cell.
type column map[string]string

// readColumn returns a column of the table in a Markdown file, or nil if there is no file to read.
func readColumn(t testing.TB, path, heading string) column {
	t.Helper()
	if path == "" {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	cells, index := column{}, -1
	for line := range strings.Lines(string(text)) {
		parts := strings.Split(line, "|")
		for i := range parts {
			parts[i] = strings.TrimSpace(parts[i])
		}
		switch {
		case index < 0 && len(parts) > 2 && parts[1] == "":
			index = slices.Index(parts, heading)
		case index >= len(parts):
			return cells
		case index >= 0:
			cells[parts[1]] = parts[index]
		}
	}
	t.Fatalf("%s has no table with the column %q", path, heading)
	return nil
}

// shows compares what a run showed with the table. A cell begins with yes or no.
func (c *trial) shows(line string, shown bool) {
	c.Helper()
	want := "no"
	if shown {
		want = "yes"
	}
	if answer, _, _ := strings.Cut(c.stated[line], ","); c.stated != nil && answer != want {
		c.Errorf("%s says %q for %q, but the run shows %q", c.suite.Table, c.stated[line], line, want)
	}
}

// claim compares what a run showed with the table, and with the executor's Capabilities.
func (c *trial) claim(line string, claimed, shown bool) {
	c.Helper()
	c.shows(line, shown)
	c.expect(claimed == shown, "Capabilities say %t for %q, but the run shows %t", claimed, line, shown)
}
