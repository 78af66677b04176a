package starters

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/source"
)

// testCommand guesses, from the files at the top of a project, what runs its tests. It may return "".
func testCommand(dir string) string {
	has := func(names ...string) bool {
		return slices.ContainsFunc(names,
			func(name string) bool { _, err := os.Stat(filepath.Join(dir, name)); return err == nil })
	}
	// A file that cannot be read gives no guess.
	read := func(name string) string { text, _ := source.Read(filepath.Join(dir, name), 1<<20); return text }
	var node struct{ Scripts struct{ Test string } }
	_ = json.Unmarshal([]byte(read("package.json")), &node)
	nodeTests := node.Scripts.Test != "" && !strings.Contains(node.Scripts.Test, "no test specified")
	switch {
	case strings.Contains("\n"+read("Makefile"), "\ntest:"):
		return "make test"
	case has("go.mod"):
		return "go test ./..."
	case has("Cargo.toml"):
		return "cargo test"
	case nodeTests && has("pnpm-lock.yaml"):
		return "pnpm test"
	case nodeTests && has("yarn.lock"):
		return "yarn test"
	case nodeTests && has("bun.lock", "bun.lockb"):
		return "bun run test"
	case nodeTests:
		return "npm test"
	case has("uv.lock"):
		return "uv run pytest"
	case has("poetry.lock"):
		return "poetry run pytest"
	case has("pyproject.toml", "pytest.ini", "setup.py"):
		return "python3 -m pytest"
	case has("gradlew"):
		return "./gradlew test"
	case has("pom.xml"):
		return "mvn test"
	}
	return ""
}
