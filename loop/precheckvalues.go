package loop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/loop/spec"
)

// These checks find a value that would reach a step in another form than its author expects.

// shellVariable matches ${NAME}, and $NAME in capitals. Others, such as $1 or $argon2id, are likely meant as text.
var shellVariable = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$\{[A-Za-z_]\w*(?::?[-=+?][^}]*)?\}|\$[A-Z_][A-Z0-9_]+\b`)
})

// warnOfShellVariables warns of ${NAME} in a step's `env`. The config expands that, and a loop does not.
func (pl *Plan) warnOfShellVariables(s *Step) {
	for _, v := range s.Spec.Env {
		written := v.Value.String()
		if !strings.Contains(written, "$") {
			continue
		}
		found := shellVariable().FindString(written)
		if found == "" {
			continue
		}
		way := fmt.Sprintf("to expand it, take %s out of `env` and begin `run` with: export %[1]s=%q", v.Name, written)
		switch {
		case strings.Trim(written, "${}") == v.Name:
			way = fmt.Sprintf("the step inherits %s, so take it out of `env`", v.Name)
		case s.Kind == spec.Agent:
			braced := "${" + strings.Trim(found, "${}") + "}"
			way = fmt.Sprintf(`to expand it, move it to the executor in vernier.config.json: "env": { %q: %q }`,
				v.Name, strings.Replace(written, found, braced, 1))
		case s.Spec.Run.Shell == "" || !v.Value.Static():
			way = fmt.Sprintf("to expand it, make `run` shell text, which inherits %s, and use it there", found)
		}
		pl.warnf("step %q gets %s in `env.%s` as plain text; %s", s.StepID, found, v.Name, way)
	}
}

// warnOfNumericItems warns of a number such as 3.10 in the list of an `each`, in a loop that keeps it a number.
func (pl *Plan) warnOfNumericItems(s *Step) {
	if !pl.Loop.Language.NumericItems || s.Spec.In == nil {
		return
	}
	written := json.NewDecoder(strings.NewReader(s.Spec.In.String()))
	written.UseNumber()
	// An expression is no JSON, and soon ends this.
	for token, err := written.Token(); err == nil; token, err = written.Token() {
		number, isNumber := token.(json.Number)
		if !isNumber {
			continue
		}
		value, _ := contract.Decode([]byte(number)) // The loop has loaded, so it decodes.
		if read, _ := json.Marshal(value); string(read) != string(number) {
			pl.warnf("the loop uses an item as a number, so %s in block %q reads as %s; "+
				"write it so, or put it in quotes to keep it as text", number, s.StepID, read)
			return
		}
	}
}

// checkCommitted refuses a worktree run whose `while` reads a file that the worktree will lack, or will have
// in an older form. The block would find no work, and the run would be done with the work undone.
func (pl *Plan) checkCommitted(base string) error {
	var written []string
	var faults []error
	for _, s := range pl.Steps {
		if len(s.Spec.While)+len(s.Spec.Writes) == 0 {
			continue
		}
		env := pl.knownEnv(s)
		for _, c := range s.Spec.While {
			for _, path := range namedPaths(c, env) {
				if !scope.New(written).Allows(path) {
					faults = append(faults, pl.checkFileCommitted(s, c, path, base))
				}
			}
		}
		// An earlier step that names a file may be what makes it. One that may write anything says nothing.
		for _, glob := range s.Spec.Writes {
			if text := glob.Preview(env); !strings.HasPrefix(text, "*") && scope.Check(text) == nil {
				written = append(written, text)
			}
		}
	}
	return errors.Join(faults...)
}

// namedPaths returns the path of a `file` check, or each word of a command, as any may be a path.
func namedPaths(c *spec.Check, env spec.Env) (paths []string) {
	switch {
	case c.Path != nil:
		paths = []string{c.Path.Preview(env)}
	case c.Run != nil:
		paths = strings.FieldsFunc(c.Run.Shell, func(r rune) bool { return strings.ContainsRune(" \t\n\"';|&<>()", r) })
		for _, arg := range c.Run.Argv {
			paths = append(paths, arg.Preview(env))
		}
	}
	for i, path := range paths {
		paths[i] = filepath.Clean(path)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !filepath.IsLocal(path) })
}

func (pl *Plan) checkFileCommitted(s *Step, c *spec.Check, path, base string) error {
	if info, err := os.Stat(filepath.Join(pl.Workdir, path)); err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // The user has no such file either.
	}
	if pl.options.Base != "" {
		return pl.checkFileInBase(s, c, path, base)
	}
	status, err := git.Output(context.Background(), pl.Workdir, "--no-optional-locks", "--literal-pathspecs",
		"status", "--porcelain=v2", "--ignored", "--untracked-files=all", "--", path)
	// In that format, a file that differs from HEAD has a line, in which A says that it is new.
	fields := strings.Fields(status)
	if err != nil || len(fields) < 2 {
		return nil //nolint:nilerr // A repository that git cannot read fails when the worktree is made.
	}
	advice := "commit " + path
	if pl.Loop.Branch == nil && pl.options.Branch == "" {
		advice += ", or run without --worktree"
	}
	ignored, changed := fields[0] == "!", fields[0] == "1" && !strings.Contains(fields[1], "A")
	switch {
	case c.Path == nil && (changed || ignored):
		// A command names sources and built programs too, which the run may well be meant to start without.
		pl.warnf("the `while` of %q names %s, which the worktree gets only as it is committed", s.StepID, path)
		return nil
	case changed:
		return c.Pos.Faultf("the `while` of %q reads %s, whose changes are not committed, so the worktree "+
			"would have an older one", s.StepID, path).Hintf("%s", advice)
	}
	return c.Pos.Faultf("the `while` of %q reads %s, which is not committed, so it would be missing from "+
		"the worktree", s.StepID, path).Hintf("%s", advice)
}

// checkFileInBase is for a base that the user chose, and so may be meant to have another version of the file.
func (pl *Plan) checkFileInBase(s *Step, c *spec.Check, path, base string) error {
	ctx := context.Background()
	theirs, _ := git.Output(ctx, pl.Workdir, "rev-parse", "-q", "--verify", base+":./"+path)
	ours, _ := git.Output(ctx, pl.Workdir, "hash-object", "--", path)
	_, notIgnored := git.Output(ctx, pl.Workdir, "check-ignore", "-q", "--", path)
	switch {
	case theirs == "" && (c.Path != nil || notIgnored != nil):
		return c.Pos.Faultf("the `while` of %q reads %s, which %s lacks, so it would be missing from the worktree",
			s.StepID, path, pl.options.Base).Hintf("give a --base that has %s", path)
	case theirs != ours:
		pl.warnf("the `while` of %q gets %s as it is in %s, which is not as you have it",
			s.StepID, path, pl.options.Base)
	}
	return nil
}
