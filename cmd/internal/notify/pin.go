package notify

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
)

// A command runs outside every sandbox and grant, and a step may be able to write the config or a script.
// So a run notifies only through commands that it had before its first step, with their scripts as they were.
// A worker of a pool has its own config, which no run's tree holds.

// pin is a command as a run began with it. It has only digests, as a command may hold the address of a webhook.
type pin struct {
	Command string `json:"command"`
	// Scripts covers the scripts that the command names.
	Scripts string `json:"scripts"`
}

func (n *Notifier) pin(folder runfolder.Folder) error {
	pins := []pin{}
	for _, c := range n.commands {
		pins = append(pins, pin{c.id, c.scripts()})
	}
	raw, err := json.Marshal(pins)
	if err != nil {
		return err
	}
	return disk.WriteFile(folder.PinnedNotify(), raw, 0o600)
}

// readPins returns none for a run that began with none, or whose list is damaged.
func readPins(folder runfolder.Folder) (pins []pin) {
	raw, err := os.ReadFile(folder.PinnedNotify())
	if err != nil || json.Unmarshal(raw, &pins) != nil {
		return nil
	}
	return pins
}

func (c *command) isPin(p pin) bool { return p.Command == c.id }

const notPinned = "is not run: the run began without it, and a step could have added it; new runs will use it"

// refusal says why a command may not run now, or returns "".
func (n *Notifier) refusal(c *command) string {
	switch i := slices.IndexFunc(n.pinned, c.isPin); {
	case n.OnWorker:
	case i < 0:
		return notPinned
	case n.pinned[i].Scripts != c.scripts():
		return "is not run: a script that it names has changed since the run began, and a step could have done that"
	}
	return ""
}

// warnOfChanges says at once, and not only at the next event, where today's commands differ from the run's.
func (n *Notifier) warnOfChanges() {
	if n.OnWorker {
		return
	}
	for _, c := range n.commands {
		if !slices.ContainsFunc(n.pinned, c.isPin) {
			message := fmt.Sprintf("%s %s", c, notPinned)
			n.warned[message] = true
			n.warn(message)
		}
	}
	isGone := func(p pin) bool {
		return !slices.ContainsFunc(n.commands, func(c *command) bool { return c.isPin(p) })
	}
	if slices.ContainsFunc(n.pinned, isGone) {
		n.warn("the config no longer has a `notify` command that the run began with, so that one is not run")
	}
}

// idOf gives a command the same id wherever its project has moved, and whether or not the files that it names exist.
func idOf(entry config.Notify) string {
	sum := sha256.New()
	for _, word := range entry.Run {
		if strings.Contains(word, "/") {
			if relative, err := filepath.Rel(entry.Dir, pathOf(entry, word)); err == nil && filepath.IsLocal(relative) {
				word = relative
			} else {
				word = pathOf(entry, word)
			}
		}
		fmt.Fprintf(sum, "%q", word)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// pathOf returns the file that a word names, if it names one.
func pathOf(entry config.Notify, word string) string {
	if rest, inHome := strings.CutPrefix(word, "~/"); inHome {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(word) {
		return word
	}
	return filepath.Join(entry.Dir, word)
}

// scripts returns the digest of the scripts that the command's words name, also within shell text.
// A file that is no script, such as a log that the command appends to, is left out.
func (c *command) scripts() string {
	sum := sha256.New()
	words := slices.Clone(c.Run)
	for _, word := range c.Run {
		words = append(words, strings.FieldsFunc(word, func(r rune) bool {
			return strings.ContainsRune(" \t\n\"';|&<>()`", r)
		})...)
	}
	var paths []string
	for i, word := range words {
		// After a shell, a word that names a file is a script by any name.
		read := i > 0 && slices.Contains(interpreters, filepath.Base(words[i-1]))
		if path := pathOf(c.Notify, word); !slices.Contains(paths, path) && c.isScript(path, read) {
			paths = append(paths, path)
			fmt.Fprintf(sum, "%x\n", digestOfFile(path))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

var (
	interpreters     = strings.Fields("sh bash zsh dash . source python python3 node ruby perl")
	scriptExtensions = strings.Fields(".sh .bash .zsh .py .js .mjs .cjs .ts .rb .pl .php .jq")
)

func (c *command) isScript(path string, readByInterpreter bool) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	// A program that is installed elsewhere may be upgraded while a run is parked.
	ownProgram := info.Mode()&0o111 != 0 && disk.Within(path, c.Dir)
	return ownProgram || readByInterpreter || slices.Contains(scriptExtensions, filepath.Ext(path))
}

// digestOfFile is that of no bytes for a file that cannot be read.
func digestOfFile(path string) []byte {
	sum := sha256.New()
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.Copy(sum, file)
	}
	return sum.Sum(nil)
}
