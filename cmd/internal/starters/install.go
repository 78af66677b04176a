package starters

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// The schemas are saved beside the loops, to be committed, so that every clone's editor has them.
const (
	loopSchema   = "loops/.schema/loop.json"
	configSchema = "loops/.schema/config.json"
)

const newConfig = `// Loops are found in ./loops and skills in ./skills, unless "loops" or "skills" say otherwise.
// "bindings" says which executor plays each role or step. "vernier doctor" checks it all.
`

// testField is the input of a starter that takes the project's test command as its default.
const testField = "  test:\n    type: string\n"

// Installed says what Install did. Its paths are absolute.
type Installed struct {
	Starter string   `json:"starter"`
	Created []string `json:"created"`
	Updated []string `json:"updated"`
	// Kept are the files that were there already, and were left as they are.
	Kept []string `json:"kept"`
	// Bound has the roles that it bound, and Unbound those for which no agent is installed.
	Bound   map[string]string `json:"bound"`
	Unbound []string          `json:"unbound"`
	// Worktree has the keys of that section that it wrote.
	Worktree config.TreeNeeds `json:"worktree,omitzero"`
	// Next are the commands to try.
	Next []string `json:"next"`
}

// Install adds the starter to a project, and overwrites nothing. Roles that are
// not bound yet get agent, or else an agent that is installed.
func (s Starter) Install(c *config.Config, agent string) (*Installed, error) {
	dir, file := c.Project.Dir, "loops/"+s.Name+".loop.yaml"
	if err := s.refuse(c, agent, filepath.Join(dir, file)); err != nil {
		return nil, err
	}
	raw := []byte(newConfig)
	if c.Path != "" {
		var err error
		if raw, err = os.ReadFile(c.Path); err != nil {
			return nil, err
		}
	}
	editor := config.Edit(raw)
	done := &Installed{
		Starter: s.Name,
		Created: []string{},
		Updated: []string{},
		Kept:    []string{},
		Bound:   map[string]string{},
		Unbound: []string{},
	}

	text, run := embedded(file), "vernier run "+s.Name+s.input
	if command := testCommand(dir); command != "" {
		text = strings.Replace(text, testField, testField+"    default: "+command+"\n", 1)
	} else if strings.Contains(text, testField) {
		run += ` -i test="The command that runs your tests"`
	}
	contents := map[string]string{
		file:       "# yaml-language-server: $schema=.schema/loop.json\n" + text,
		loopSchema: string(spec.Schema()),
	}
	if !editor.Has("$schema") {
		editor.Set("", "$schema", "./"+configSchema)
		contents[configSchema] = string(config.Schema())
	}
	if editor.Has("loops") && !c.FindsLoop(filepath.Join(dir, file)) {
		editor.Append("loops", "./"+file)
	}
	for _, name := range s.skills {
		folder := "skills/" + name
		// A second skill of one name would hide the user's own, or clash with it.
		if theirs, err := c.Project.Library().Find(name); err == nil && theirs.Origin != "builtin" {
			done.Kept = append(done.Kept, filepath.Join(theirs.Dir, "SKILL.md"))
			continue
		}
		contents[folder+"/SKILL.md"] = embedded(folder + "/SKILL.md")
		if editor.Has("skills") && !c.FindsSkill(filepath.Join(dir, folder)) {
			editor.Append("skills", "./"+folder)
		}
	}
	l, err := spec.Parse(file, text)
	if err != nil {
		return nil, err
	}
	agent, personal := chooseAgent(c, agent)
	done.bind(c, l, agent)
	if !personal {
		done.setBindings(editor)
	}
	done.Worktree = c.TreeNeeds()
	if globs := done.Worktree.Copy; len(globs) > 0 {
		editor.SetList("worktree", "copy", globs)
	}
	if command := done.Worktree.Setup; command != "" {
		editor.Set("worktree", "setup", command)
	}

	if c.Path == "" {
		contents[config.FileName] = string(editor.Bytes())
	}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		if err := done.create(filepath.Join(dir, name), contents[name]); err != nil {
			return nil, fmt.Errorf("cannot add %s: %w", name, err)
		}
	}
	if c.Path != "" && editor.Changed() {
		if err := editor.Save(c.Path); err != nil {
			return nil, fmt.Errorf("cannot add to the config: %w", err)
		}
		done.Updated = append(done.Updated, c.Path)
	}
	if personal && len(done.Bound) > 0 {
		if err := done.saveBindingsLocally(dir); err != nil {
			return nil, fmt.Errorf("cannot add to %s: %w", config.LocalFileName, err)
		}
	}
	done.Next = []string{run, "vernier show last"}
	if s.input != "" {
		done.Next = slices.Insert(done.Next, 0, "vernier doctor "+s.Name)
	}
	return done, nil
}

// refuse finds, before anything is written, what would keep the starter from working.
func (s Starter) refuse(c *config.Config, agent, path string) error {
	if _, ok := c.Entries[agent]; agent != "" && !ok {
		ids := slices.Sorted(maps.Keys(c.Entries))
		return fmt.Errorf("--agent: there is no executor %q\n%s",
			agent, strings.TrimSpace(suggest.DidYouMean(agent, ids)+" the executors are: "+strings.Join(ids, ", ")))
	}
	loops, err := c.Loops()
	for _, f := range loops {
		if f.ID == s.Name && f.Path != path {
			return fmt.Errorf("the project has a loop %q already, in %s\ngive that one another `id` to add the starter",
				s.Name, c.Show(f.Path))
		}
	}
	return err
}

func installedAgent(c *config.Config) string {
	for _, id := range config.Agents() {
		if _, err := c.Project.Executors[id].(executor.Program).Locate(); err == nil {
			return id
		}
	}
	return ""
}

// bind gives agent the roles of the loop that nothing binds yet.
func (done *Installed) bind(c *config.Config, l *spec.Loop, agent string) {
	for _, step := range c.Project.Examine(l, loop.Options{NoSkills: true}).Steps {
		role := step.Declared
		if step.Kind != spec.Agent || step.Resolved != "" || done.Bound[role] != "" ||
			slices.Contains(done.Unbound, role) {
			continue
		}
		if agent == "" {
			done.Unbound = append(done.Unbound, role)
		} else {
			done.Bound[role] = agent
		}
	}
}

func (done *Installed) setBindings(editor *config.Editor) {
	for _, role := range slices.Sorted(maps.Keys(done.Bound)) {
		editor.Set("bindings", role, done.Bound[role])
	}
}

// create writes a file, unless anything is at its path.
func (done *Installed) create(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	err := disk.CreateFile(path, []byte(text), 0o666)
	if errors.Is(err, fs.ErrExist) {
		done.Kept = append(done.Kept, path)
		return nil
	}
	if err != nil {
		return err
	}
	done.Created = append(done.Created, path)
	return nil
}
