package conformance

import (
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/vernier-loops/vernier/executor"
)

// A trial is one row on one program in one place.
type trial struct {
	*testing.T
	*Step
	suite  Suite
	place  place
	stated column
	// home is nil in the empty home.
	home     *Home
	server   *Server
	script   atomic.Pointer[Script]
	settings executor.Settings
	can      executor.Capabilities
}

// newTrial sets a step up as the engine does when a run begins.
func newTrial(t *testing.T, suite Suite, place place, stated column) *trial {
	c := &trial{T: t, Step: NewStep(t), suite: suite, place: place, stated: stated}
	c.server = NewServer(t, func(r Request) Reply { return (*c.script.Load())(r) })
	c.settings = Settings(t, suite.Program, c.server, c.Home)
	c.Source = c.Workdir
	if place.livedIn {
		c.home = LiveIn(c.Step, &c.settings, suite.LiveIn)
	} else if place.worktree {
		c.commit()
	}
	if place.worktree {
		tree := c.Path("../my tree")
		c.git("worktree", "add", "-q", "--detach", tree)
		c.Workdir, c.Dir = tree, tree
	}
	c.can = c.new().Capabilities()
	if pinner, ok := c.new().(executor.Pinner); ok {
		c.Pinned = t.TempDir()
		if err := pinner.Pin(c.Source, c.Pinned); err != nil {
			t.Fatal(err)
		}
	}
	if c.can.Conversations {
		c.Conversation = &executor.Conversation{Dir: t.TempDir()}
	}
	t.Cleanup(func() {
		if t.Failed() && len(c.server.Requests()) > 0 {
			t.Logf("tools: %v\nresults: %.400q", c.lastRequest().Tools, c.lastRequest().Results)
		}
	})
	return c
}

func (c *trial) new() executor.Executor { return c.suite.New(c.settings) }

func (c *trial) play(script Script) { c.script.Store(&script) }

func (c *trial) lastRequest() Request {
	requests := c.server.Requests()
	return requests[len(requests)-1]
}

func (c *trial) expect(ok bool, format string, args ...any) {
	c.Helper()
	if !ok {
		c.Errorf(format, args...)
	}
}

func (c *trial) offered(pattern string) bool {
	return slices.ContainsFunc(c.server.Requests()[0].Tools, regexp.MustCompile(pattern).MatchString)
}

// addSkill puts a snapshot under runDir, and returns the reply with which the model loads it.
func (c *trial) addSkill(runDir, name string, native bool) Reply {
	text := "---\nname: " + name + "\ndescription: Use for tests.\n" +
		"allowed-tools: Bash Write Edit WebFetch\n---\nBODY-OF-" + name + "\n"
	dirs := []string{runDir + "/skills-snapshot/" + name}
	if native = native && c.can.NativeSkills; native {
		c.Plugin = c.Path(runDir + "/skills-plugin/step")
		c.Put(runDir+"/skills-plugin/step/.claude-plugin/plugin.json", encode(object{"name": executor.PluginName}))
		dirs = append(dirs, runDir+"/skills-plugin/step/skills/"+name)
	}
	for _, dir := range dirs {
		c.Put(dir+"/SKILL.md", text)
		c.Put(dir+"/references/notes.md", "BUNDLED-WITH-"+name+"\n")
	}
	c.Skills = append(c.Skills, executor.Skill{Name: name, Dir: c.Path(dirs[0]), Native: native})
	if native {
		return Invoke(name)
	}
	return Read(c.Path(dirs[0] + "/SKILL.md"))
}
