// Package released is for tests that hold vernier's public surface to what it has released.
package released

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Check compares the names that exist now with the list in a file, one to a line.
// With VERNIER_RELEASE=1 it adds the new ones. Nothing takes one away.
func Check(t *testing.T, path string, now []string) {
	t.Helper()
	listed := read(t, path)
	for _, name := range listed {
		if !slices.Contains(now, name) {
			t.Errorf("released, and now gone or changed: %s", name)
		}
	}
	added := slices.DeleteFunc(slices.Clone(now), func(name string) bool { return slices.Contains(listed, name) })
	if len(added) == 0 {
		return
	}
	if os.Getenv("VERNIER_RELEASE") == "" {
		t.Fatalf("new, and not in %s:\n%s\nTo keep these for good, run this test with VERNIER_RELEASE=1.",
			path, strings.Join(added, "\n"))
	}
	all := slices.Compact(slices.Sorted(slices.Values(append(listed, added...))))
	if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
}

// Commands lists a command, its aliases and flags, and those of all commands below it.
func Commands(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	names := []string{path}
	for _, alias := range cmd.Aliases {
		names = append(names, path+" is also "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		names = append(names, path+" --"+f.Name+" "+f.Value.Type())
		if f.Shorthand != "" {
			names = append(names, path+" -"+f.Shorthand+" is --"+f.Name)
		}
	})
	for _, sub := range cmd.Commands() {
		names = append(names, Commands(sub)...)
	}
	return names
}
