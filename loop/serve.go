package loop

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
	"github.com/vernier-loops/vernier/loop/internal/serve"
	"github.com/vernier-loops/vernier/skills"
)

// ServeSkills speaks MCP on in and out, outside any run, until in or ctx ends.
// Built-in skills must be unpacked. Of the skills' tools only the granted ones
// exist; they run in the project's folder, and end with the server.
func (p *Project) ServeSkills(
	ctx context.Context, served []*skills.Skill, granted []string, in io.Reader, out io.Writer,
) (err error) {
	server := &serve.Server{Skills: served, Tools: granted, Version: p.Version}
	if err := server.Check(); err != nil {
		return err
	}
	if len(granted) > 0 {
		var supervisor *proc.Supervisor
		if supervisor, err = proc.Start(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, supervisor.Close()) }()
		server.RunTool = toolRunner(supervisor, proc.Command{Dir: p.Dir, Env: os.Environ()})
	}
	return server.Serve(ctx, in, out)
}

// toolRunner runs the tools of skills in the folder, the environment and the sandbox of a command.
func toolRunner(supervisor *proc.Supervisor, like proc.Command) serve.ToolRunner {
	return func(ctx context.Context, skill *skills.Skill, argv []string, stdin []byte) (string, string, int, error) {
		stdout, stderr := &executor.Text{}, &executor.Text{Limit: maxDetail}
		c := like
		c.Argv, c.Env = argv, slices.Concat(like.Env, []string{"VERNIER_SKILL_DIR=" + skill.Dir})
		c.Stdin, c.Stdout, c.Stderr = bytes.NewReader(stdin), stdout, stderr
		exit, err := supervisor.Run(ctx, c)
		return stdout.String(), stderr.String(), exit.Code, err
	}
}
