package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// write puts a file under the scratch folder, and returns the file's path.
func (b *bench) write(path, text string) string {
	path = filepath.Join(b.dir, path)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (b *bench) folder(name string) string {
	check(os.MkdirAll(filepath.Join(b.dir, name), 0o755))
	return filepath.Join(b.dir, name)
}

// lines repeats a format with the numbers from 0 up to n.
func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// trueSteps writes a loop whose steps have a shell run `true`.
func (b *bench) trueSteps(n int) string {
	return b.write(fmt.Sprintf("true%d.loop.yaml", n), "steps:\n"+lines(n, "  - {id: s%d, run: \"true\"}\n"))
}

// listSteps writes a loop whose steps start `true` with no shell.
func (b *bench) listSteps(n int) string {
	return b.write(fmt.Sprintf("list%d.loop.yaml", n), "steps:\n"+lines(n, "  - {id: s%d, run: [\"true\"]}\n"))
}

// shellAgent is a config whose one executor is a shell script, with its arguments from $0 on.
func shellAgent(script string, args ...string) string {
	command := fmt.Sprintf(`"sh", "-c", %q`, script)
	for _, arg := range args {
		command += fmt.Sprintf(", %q", arg)
	}
	return `{"executors": {"agent": {"type": "command", "command": [` + command + `]}}}`
}

const treeFiles = 20_000

func (b *bench) largeTree() string { return b.repository("tree", treeFiles*b.scale) }

// repository returns one with a commit of that many files, twenty to a folder, in which vernier has not run.
func (b *bench) repository(name string, files int) string {
	dir := b.folder(name)
	check(os.RemoveAll(filepath.Join(dir, ".vernier")))
	if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
		return dir
	}
	for i := range files {
		path := fmt.Sprintf("%s/d%d/d%d/f%d.txt", name, i/1000, i/20%50, i)
		b.write(path, strings.Repeat(fmt.Sprintln("line", i), 100))
	}
	// git reads again any file that is as new as its index.
	time.Sleep(2 * time.Second)
	const commit = "git -c gc.auto=0 -c user.name=bench -c user.email=bench@example.com commit -qm tree && sync"
	b.once(in(dir, "sh", "-c", "git init -q && git add -A && "+commit))
	return dir
}
