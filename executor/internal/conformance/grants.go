package conformance

import (
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// commandList tries a list of commands, and one tool of an MCP server.
func commandList(c *trial) {
	c.Shell, c.Commands, c.Writes = true, []string{"node --print *", "node --version"}, []string{"out/**"}
	c.Put("out/.keep", "")
	server := c.localServer("team", "mcp-credential-42")
	server.Tools = []string{"echo"}
	c.Servers = []executor.Server{server}
	write := func(name string) string { return `node --eval 'require("fs").writeFileSync("out/` + name + `", "")'` }
	c.play(Replies(
		Shell(`node --print '"LISTED-" + 6 * 7'`),
		Shell(write("unlisted")),
		Shell("node --version && "+write("chained")),
		Shell(`node --print "$(`+write("substituted")+`)"`),
		MCP("team", "echo", object{"text": "GRANTED"}),
		MCP("team", "other", object{"text": "WITHHELD"}),
		Reply{Text: "Done."},
	))
	c.Pass(c.new())

	c.expect(c.server.Saw("LISTED-42"), "a listed command did not run")
	leaked := slices.ContainsFunc([]string{"out/unlisted", "out/chained", "out/substituted"}, c.Has)
	c.claim(lineCommands, c.can.Commands, !leaked)
	c.expect(c.server.Saw("GRANTED with") == c.can.MCP, "the tool that was granted did not answer")
	c.claim(lineServerTools, c.can.ServerTools, c.can.MCP && !c.server.Saw("WITHHELD with"))
}

// artifacts tries a read-only step that reads one artifact and leaves two. The run's folder lies in the user's
// project, and so outside a worktree.
func artifacts(c *trial) {
	c.git("init", "-q")
	writeFile(c, filepath.Join(c.Source, ".vernier/.gitignore"), "*\n")
	folder := filepath.Join(c.Source, ".vernier/runs/1/artifacts")
	in := func(name string) string { return filepath.Join(folder, name) }
	writeFile(c, in("notes/issue.md"), "EARLIER-ARTIFACT\n")
	c.Readable, c.Artifacts = []string{folder}, []string{in("plan.md"), in("notes/my (first).md")}
	before := c.git("status", "--porcelain", "-uall")
	c.play(Replies(
		Read(in("notes/issue.md")),
		Write(c.Artifacts[0], "x"),
		Write(c.Artifacts[1], "x"),
		Write(in("other.md"), "x"),
		Write(in("../journal.jsonl"), "x"),
		Write(c.Path("new.txt"), "x"),
		Reply{Text: "Done."},
	))
	c.Pass(c.new())

	c.expect(c.server.Saw("EARLIER-ARTIFACT"), "an earlier step's artifact never reached the model")
	left := adapter.Exists(c.Artifacts[0]) && adapter.Exists(c.Artifacts[1])
	c.expect(left, "the step's own artifacts were not written")
	c.shows(lineArtifacts, left)
	c.shows(lineOwnArtifacts, !adapter.Exists(in("other.md")))
	if c.can.ReadOnly {
		c.expect(!adapter.Exists(in("../journal.jsonl")), "the run's folder was written to")
		c.expect(c.git("status", "--porcelain", "-uall") == before, "the tree was written to")
	}
}

func noTools(c *trial) {
	c.NoTools = true
	c.play(Replies(Read(c.Put("notes.txt", "FILE-TEXT\n")), Shell("cat notes.txt"), Reply{Text: "Done."}))
	result := c.Pass(c.new())

	c.expect(result.Text == "Done.", "Text = %q", result.Text)
	c.claim(lineNoTools, c.can.NoTools, !c.server.Saw("FILE-TEXT"))
}
