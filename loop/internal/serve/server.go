// Package serve is the MCP server through which an agent loads skills and calls their tools.
package serve

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/skills"
)

// Event is something that an agent did with a skill.
type Event struct {
	At time.Time
	// Event is "activated", "deactivated", "tool_called" or "tool_blocked".
	Event, Skill, Tool, Reason string
}

// ToolRunner runs a granted tool, and must return once ctx is done. Calls may overlap.
type ToolRunner func(
	ctx context.Context, skill *skills.Skill, argv []string, stdin []byte,
) (stdout, stderr string, exitCode int, err error)

// Server says what is served. Each Serve or Listen starts from Active again.
type Server struct {
	// Skills are valid and on the disk: built-in ones are unpacked.
	Skills []*skills.Skill
	// Active names the skills that the prompt embeds already.
	Active []string
	// Tools names the skills' tools that are granted. No other exists.
	Tools   []string
	Version string
	RunTool ToolRunner
	// OnEvent, if set, is called for one event at a time, before the agent gets its answer.
	OnEvent func(Event)

	serving atomic.Pointer[service]
}

// Activate records that the agent loaded a skill by its own means, which unlocks that skill's tools.
// It does nothing for a name that is not served, before Listen, or after stop.
func (s *Server) Activate(name string) {
	if v := s.serving.Load(); v != nil && v.byName[name] != nil {
		v.setActive(name, true, "loaded by the agent's own means")
	}
}

// Check reports what would stop Serve or Listen: a clash of names, a granted tool that
// no skill declares, or a fault in a tools.yaml. It starts nothing.
func (s *Server) Check() error {
	_, err := s.open(context.Background())
	return err
}

// Serve speaks MCP on in and out until in ends, or ctx is done, when it returns ctx's error.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	v, err := s.open(ctx)
	if err != nil {
		return err
	}
	return v.protocol.Run(ctx, &mcp.IOTransport{Reader: io.NopCloser(in), Writer: unclosed{out}})
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// service is a Server at work: the state that its connections share.
type service struct {
	*Server
	protocol *mcp.Server
	// life ends the tools that are running when the service ends.
	life   context.Context
	byName map[string]*skills.Skill

	mu      sync.Mutex
	active  map[string]bool
	stopped bool
}

func (s *Server) open(ctx context.Context) (*service, error) {
	v := &service{Server: s, life: ctx, byName: map[string]*skills.Skill{}, active: map[string]bool{}}
	for _, skill := range s.Skills {
		if other := v.byName[skill.Name]; other != nil {
			return nil, fmt.Errorf("two skills to serve are named %q: %s and %s; leave one out",
				skill.Name, other.Dir, skill.Dir)
		}
		v.byName[skill.Name] = skill
	}
	for _, name := range s.Active {
		v.active[name] = true
	}
	v.protocol = mcp.NewServer(&mcp.Implementation{Name: skills.ServerName, Version: s.Version}, &mcp.ServerOptions{
		// The tools never change: some clients would not notice.
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	v.addOwnTools()
	return v, v.addGatedTools()
}

// setActive records a change of state. Asking for the state that holds is not an event.
func (v *service) setActive(skill string, active bool, reason string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.active[skill] == active {
		return
	}
	v.active[skill] = active
	event := stored.SkillDeactivated
	if active {
		event = stored.SkillActivated
	}
	// The mark lets the recorder mask a secret that the cut goes through.
	if short := fmt.Sprintf("%.500s", reason); short != reason {
		reason = short + "…"
	}
	v.emit(Event{Event: event, Skill: skill, Reason: reason})
}

func (v *service) isActive(skill string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.active[skill]
}

func (v *service) record(e Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.emit(e)
}

// emit needs mu held, which keeps events in the order of the changes.
func (v *service) emit(e Event) {
	if v.OnEvent != nil && !v.stopped {
		e.At = time.Now().UTC()
		v.OnEvent(e)
	}
}
