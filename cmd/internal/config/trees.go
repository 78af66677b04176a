package config

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/internal/treeroot"
	"github.com/vernier-loops/vernier/journal"
)

// worktree reads the section of that name. Each of its keys replaces that of an earlier file.
func (r *reader) worktree(v *document.Node) {
	trees := &r.Project.Trees
	for key, m := range r.members(v, "`worktree`", "copy", "setup", "timeout", "dir") {
		what := "`worktree." + key + "`"
		switch key {
		case "copy":
			trees.Copy = r.globs(m.value, what)
		case "setup":
			trees.Setup = strings.TrimSpace(r.string(m.value, what))
		case "timeout":
			trees.Timeout = r.Duration(m.value, "worktree.timeout")
		case "dir":
			if dir := r.name(m.value, what); strings.Contains(dir, "$") {
				r.Faultf(m.value, "%s does not expand variables", what).Hintf("write the path, or begin it with ~/")
			} else if dir != "" {
				trees.Dir = r.resolve(dir)
			}
		}
		r.give("worktree." + key)
	}
}

func (r *reader) globs(v *document.Node, what string) (globs []string) {
	for _, element := range r.elements(v, what) {
		glob := r.name(element, "a glob in "+what)
		if err := scope.Check(glob); err != nil && glob != "" {
			r.Faultf(element, "%s: %v", what, err).Hintf(`a glob starts at the project's folder, as in ".env"`)
		} else if glob != strings.TrimSpace(glob) || strings.Contains(glob, ", ") {
			// It would match nothing, and a glob may do that without a warning.
			r.Faultf(element, "%s has %q as one glob, with its spaces", what, glob).
				Hintf(`give each glob by itself, as in [".env", ".env.local"]; ? matches a space in a name`)
		}
		globs = append(globs, glob)
	}
	return globs
}

// treeOwner returns where the project is in one of whose trees a folder lies. It is empty for any other folder.
func treeOwner(cwd string) (owner journal.Location) {
	cwd = disk.RealPath(cwd)
	run := treeroot.RunAround(cwd)
	if home := os.Getenv("VERNIER_HOME"); run == "" || home != "" && disk.RealPath(home) != string(run.Root()) {
		return owner
	}
	// A trial and a worker's run are nobody's to answer from there. A damaged run has no owner either.
	apart := false
	_ = journal.Scan(run.Journal(), func(r *journal.Record) {
		if r.Meta != nil {
			owner, apart = r.Meta.Location, r.Meta.Trial != nil || r.Meta.Repository != nil
		} else if r.Resumed != nil && r.Resumed.Location != nil {
			owner = *r.Resumed.Location
		}
	})
	project, inside := strings.CutSuffix(string(run.Root()), "/.vernier")
	if inside && owner.Home != string(run.Root()) {
		// The first release recorded none, and a project may have moved with its trees in it.
		owner.Project = project
	}
	owner.Home = string(run.Root())
	if apart || !isFolder(owner.Project) || isOtherProject(find(cwd), owner.Project) {
		return journal.Location{}
	}
	return owner
}

// isOtherProject reports whether a config in a tree is that of another project in the same repository.
func isOtherProject(config, project string) bool {
	below := func(dir string) string { return strings.TrimPrefix(dir, git.Root(dir)) }
	return config != "" && git.Root(project) != "" && below(filepath.Dir(config)) != below(project)
}

// LoadForRuns is Load for a command about stored runs. Inside a tree of a run, it
// gives the project that the run belongs to, whatever steps have done to the tree's config.
func LoadForRuns(cwd, explicitPath string) (*Config, error) {
	owner := treeOwner(cwd)
	if explicitPath != "" || owner.Project == "" {
		return Load(cwd, explicitPath)
	}
	c, err := Load(owner.Project, "")
	if err != nil {
		return nil, err
	}
	c.cwd = cwd
	return c, nil
}

// shareRuns has the project in a tree of a run keep its runs, and their trees, with those of the tree's owner.
func (c *Config) shareRuns() {
	if c.owner.Project == "" {
		return
	}
	c.Project.Home = c.owner.Home
	if c.owner.Trees != "" {
		c.Project.Trees.Dir = filepath.Dir(c.owner.Trees)
	}
}
