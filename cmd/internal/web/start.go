package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/loop"
)

// listedLoop is one of the project's loops. Its fields are named as in `vernier loops --json`.
type listedLoop struct {
	ID      string          `json:"id"`
	Version string          `json:"version"`
	Summary string          `json:"summary"`
	Trust   string          `json:"trust"`
	Source  string          `json:"source"`
	Input   json.RawMessage `json:"input,omitempty"`
	// Worktree says that it always runs in one.
	Worktree bool   `json:"worktree,omitempty"`
	OK       bool   `json:"ok"`
	Error    string `json:"error,omitempty"`
}

// config returns today's config, or why it cannot be read.
func (s *Server) config() (*config.Config, error) {
	c, err := s.options.Reload()
	if err != nil {
		return nil, conflict(err)
	}
	return c, nil
}

func (s *Server) loops() (*config.Config, []config.LoopFile, error) {
	c, err := s.config()
	if err != nil {
		return nil, nil, err
	}
	files, err := c.Loops()
	if err != nil {
		return nil, nil, conflict(err)
	}
	return c, files, nil
}

func (s *Server) listLoops(*http.Request) (any, error) {
	c, files, err := s.loops()
	list := []listedLoop{}
	for _, f := range files {
		entry := listedLoop{ID: f.ID, Version: f.Version, Summary: f.Summary, Trust: f.Trust, Source: f.Path}
		if l, err := c.Open(f); err != nil {
			entry.Error = err.Error()
		} else {
			entry.OK, entry.Input, entry.Worktree = true, l.Input.JSON(), l.Branch != nil
		}
		list = append(list, entry)
	}
	return list, err
}

type startRequest struct {
	// Loop is the id of one of the project's loops. Unlike that of `vernier run`, it is never a path.
	Loop     string          `json:"loop"`
	Input    json.RawMessage `json:"input"`
	Worktree bool            `json:"worktree"`
}

type started struct {
	RunID string `json:"runId"`
}

func (s *Server) startRun(r *http.Request) (any, error) {
	var q startRequest
	if err := readBody(r, &q); err != nil {
		return nil, err
	}
	c, files, err := s.loops()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(files, func(f config.LoopFile) bool { return f.ID == q.Loop })
	if i < 0 {
		return nil, notFound(fmt.Errorf("none of the project's loops has the id %q", q.Loop))
	}
	l, err := c.Open(files[i])
	if err != nil {
		return nil, badRequest(err)
	}
	if q.Input == nil || string(q.Input) == "null" {
		q.Input = json.RawMessage("{}")
	}
	// The command would refuse it too, with advice about its flags.
	if _, err := l.Input.WithContext(r.Context()).Conform(q.Input); err != nil {
		return nil, badRequest(fmt.Errorf("bad input for loop %q: %s", l.ID, c.Secrets().Mask(err.Error())))
	}
	// As an argument, the input would be of limited size, and other accounts could read it.
	command := app.Command{Args: []string{"run", "--input-file", "-"}, Stdin: bytes.NewReader(q.Input)}
	if q.Worktree {
		command.Args = append(command.Args, "--worktree")
	}
	command.Args = append(command.Args, "--", files[i].Path)
	return s.detach(r.Context(), command)
}

// planRedo says what `run --failed` would run again, and starts nothing.
func (s *Server) planRedo(f *followed, _ *http.Request) (any, error) {
	c, err := s.config()
	if err != nil {
		return nil, err
	}
	plan, err := app.PlanFailed(c, f.id, loop.Redo{})
	if err != nil {
		return nil, conflict(err)
	}
	return map[string][]string{"lines": view.Redo(plan.Redo)}, nil
}

func (s *Server) redo(f *followed, r *http.Request) (any, error) {
	return s.detach(r.Context(), app.Command{Args: []string{"run", "--failed=" + f.id}})
}

// handOn gives a run whose answer is on record to a process of its own.
func (s *Server) handOn(ctx context.Context, f *followed, run *loop.Run) error {
	f.handingOn.Lock()
	defer f.handingOn.Unlock()
	err := run.Close()
	if err == nil {
		_, err = s.detach(ctx, app.Command{Args: []string{"resume", "--", f.id}})
	}
	if err != nil {
		return fmt.Errorf("that is on record, but the run could not go on: %w", err)
	}
	return nil
}

// detach starts or resumes a run in a process of its own, which outlives the request and the server.
func (s *Server) detach(ctx context.Context, command app.Command) (any, error) {
	stderr, err := os.CreateTemp("", "vernier-start-")
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	if err := os.Remove(stderr.Name()); err != nil {
		return nil, err
	}
	command.Stderr = stderr
	id, err := s.options.Detach(context.WithoutCancel(ctx), command)
	refused, isRefused := errors.AsType[*app.Refused](err)
	switch {
	case isRefused && refused.Type == "held":
		return nil, conflict(err)
	case isRefused && refused.Type != "failure":
		return nil, badRequest(err)
	case err != nil:
		return nil, err
	}
	// The run has started, whether or not its warnings can be read.
	printed, _ := io.ReadAll(io.NewSectionReader(stderr, 0, maxText))
	for _, warning := range strings.Split("\n"+string(printed), "\nwarning: ")[1:] {
		s.drives.warn(id, strings.TrimSpace(warning))
	}
	s.drives.noteDetached(id)
	return started{id}, nil
}
