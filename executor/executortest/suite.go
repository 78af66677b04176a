package executortest

import (
	"net/http"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/vernier-loops/vernier/executor"
)

// Conformance runs the suite on one real program, named as for [Settings]. It tries
// each capability whether or not the executor claims it, and fails on any difference.
func Conformance[E executor.Executor](t *testing.T, program string, newExecutor func(executor.Settings) E) {
	cases := map[string]func(*trial){
		"read-only step":  readOnlyStep,
		"writing step":    writingStep,
		"shell and tools": shellAndTools,
		"timeout":         timeout,
		"401": refusal(http.StatusUnauthorized,
			executor.Login),
		"429":         refusal(http.StatusTooManyRequests, executor.RateLimit),
		"503":         refusal(http.StatusServiceUnavailable, executor.Outage),
		"server down": refusal(0, executor.Outage),
	}
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &trial{T: t, Step: NewStep(t), program: program}
			c.server = NewServer(t, func(r Request) Reply { return (*c.script.Load())(r) })
			c.settings = Settings(t, program, c.server, c.Home)
			c.new = func() executor.Executor { return newExecutor(c.settings) }
			c.can = c.new().Capabilities()
			t.Cleanup(func() {
				if requests := c.server.Requests(); t.Failed() && len(requests) > 0 {
					last := requests[len(requests)-1]
					t.Logf("tools: %v\nresults: %.400q", last.Tools, last.Results)
				}
			})
			run(c)
		})
	}
}

// A trial is one case on one program. Starting a program is slow, so each case asks much of one turn.
type trial struct {
	*testing.T
	*Step
	program  string
	server   *Server
	script   atomic.Pointer[Script]
	settings executor.Settings
	new      func() executor.Executor
	can      executor.Capabilities
}

func (c *trial) play(script Script) { c.script.Store(&script) }

func (c *trial) claim(capability string, claimed, shown bool) {
	c.Helper()
	if claimed != shown {
		c.Errorf("Capabilities.%s is %t, but the run shows %t", capability, claimed, shown)
	}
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
	text := "---\nname: " + name + "\ndescription: Use for tests.\nallowed-tools: Bash Write Edit WebFetch\n---\nBODY-OF-" + name + "\n"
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
