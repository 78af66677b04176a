package executortest

import (
	"slices"

	"github.com/vernier-loops/vernier/executor"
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

func noTools(c *trial) {
	c.NoTools = true
	c.play(Replies(Read(c.Put("notes.txt", "FILE-TEXT\n")), Shell("cat notes.txt"), Reply{Text: "Done."}))
	result := c.Pass(c.new())

	c.expect(result.Text == "Done.", "Text = %q", result.Text)
	c.claim(lineNoTools, c.can.NoTools, !c.server.Saw("FILE-TEXT"))
}
