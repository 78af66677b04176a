package loop

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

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
		server.RunTool = func(
			ctx context.Context, skill *skills.Skill, argv []string, stdin []byte,
		) (string, string, int, error) {
			stdout, stderr := &executor.Text{}, &executor.Text{Limit: maxDetail}
			exit, err := supervisor.Run(ctx, proc.Command{
				Argv: argv, Dir: p.Dir, Env: append(os.Environ(), "VERNIER_SKILL_DIR="+skill.Dir),
				Stdin: bytes.NewReader(stdin), Stdout: stdout, Stderr: stderr,
			})
			return stdout.String(), stderr.String(), exit.Code, err
		}
	}
	return server.Serve(ctx, in, out)
}
