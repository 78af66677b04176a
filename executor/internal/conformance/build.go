package conformance

import (
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const outage = 12 * time.Second

// buildAndOutage builds and tests two projects. Between them, the model's API is down for 12 seconds.
func buildAndOutage(c *trial) {
	c.Shell, c.Writes = true, []string{"**"}
	c.Put("go/go.mod", "module example.invalid/m\n\ngo 1.21\n")
	c.Put("go/m_test.go", "package m\n\nimport \"testing\"\n\nfunc TestM(t *testing.T) { t.Log(\"GO-PASSED\", 6*7) }\n")
	c.Put("js/package.json", `{"scripts": {"test": "node test.js"}, "dependencies": {"six": "file:six-1.0.0.tgz"}}`)
	c.Put("js/test.js", `console.log("NPM-PASSED", require("six") * 7)`)
	c.Put("js/six/package.json", `{"name": "six", "version": "1.0.0"}`)
	c.Put("js/six/index.js", "module.exports = 6")
	// The user's own build cache is warm. An empty one would take half a minute to fill.
	c.settings.Env["PATH"] += ":" + filepath.Join(os.Getenv(goVariables+"GOROOT"), "bin")
	for _, name := range goSettings {
		c.settings.Env[name] = os.Getenv(goVariables + name)
	}
	work := Replies(
		Shell("(cd js && npm pack --silent ./six && npm install --offline --no-audit --no-fund && npm test)"),
		Shell("(cd go && go test -vet=off -v .)"),
		Reply{Text: "Done."},
	)
	recovery := sync.OnceValue(func() time.Time { return time.Now().Add(outage) })
	c.play(func(r Request) Reply {
		if len(r.Results) > 0 && time.Now().Before(recovery()) {
			return Reply{Status: http.StatusInternalServerError}
		}
		return work(r)
	})
	result := c.Step.Run(c.Context(), c.new())

	c.shows(lineOutage, result.Failure == nil)
	if result.Failure != nil {
		c.Logf("the first attempt failed: %+v", *result.Failure)
		if c.Conversation != nil {
			c.Conversation.Dir = c.TempDir()
		}
		c.play(work)
		c.Pass(c.new())
	}
	c.shows(lineBuilds, c.server.Saw("NPM-PASSED 42") && c.server.Saw("GO-PASSED 42"))
}
