package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Command is a program to run, in a session of its own.
type Command struct {
	Argv []string
	Dir  string
	// Env is the whole environment. The last duplicate wins, and its PATH finds
	// Argv[0]. VERNIER_TREE is added, by which orphans are recognised.
	Env []string
	// Stdin is empty if nil. Run does not wait for a Read that blocks.
	Stdin io.Reader
	// Stdout and Stderr discard if nil. They are written concurrently, unless they are the same writer.
	Stdout, Stderr io.Writer
	Sandbox        *Sandbox
}

// Sandbox confines the writes of a command and of all that it starts.
type Sandbox struct {
	// Write lists the absolute folders or files that may be written. One that does
	// not exist grants nothing. /dev/null and the like may always be written.
	Write []string
}

// Exit is how a command's main process ended.
type Exit struct {
	// Code is 128+n after signal n, and Signal then names it, as "SIGKILL" does.
	Code   int
	Signal string
}

// StartError says that a command never ran.
type StartError struct {
	Program string
	// Err wraps exec.ErrNotFound if the program is not on the PATH.
	Err error
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot start %q: %v", e.Program, e.Err) }
func (e *StartError) Unwrap() error { return e.Err }

// request resolves c. The supervisor has neither the command's PATH nor the driver's current folder.
func (c Command) request() (r request, err error) {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return r, errors.New("the command is empty")
	}
	r = request{kind: requestPrepare, argv: c.Argv}
	if i := slices.IndexFunc(c.Argv, hasNUL); i >= 0 {
		return r, fmt.Errorf("argument %d contains a NUL byte", i)
	}
	if r.dir, err = filepath.Abs(c.Dir); err != nil {
		return r, err
	}
	if hasNUL(r.dir) {
		return r, errors.New("the name of its folder contains a NUL byte")
	}
	search := "/usr/local/bin:/usr/bin:/bin"
	seen := make(map[string]bool, len(c.Env)+1)
	seen[markVariable] = true
	r.env = make([]string, 0, len(c.Env)+1)
	for _, entry := range slices.Backward(c.Env) {
		name, value, _ := strings.Cut(entry, "=")
		if seen[name] {
			continue
		}
		if hasNUL(entry) {
			return r, fmt.Errorf("the variable %q contains a NUL byte", name)
		}
		if name == "PATH" {
			search = value
		}
		seen[name] = true
		r.env = append(r.env, entry)
	}
	slices.Reverse(r.env)
	r.path, err = lookPath(c.Argv[0], search, r.dir)
	return r, err
}

func hasNUL(s string) bool { return strings.IndexByte(s, 0) >= 0 }

func lookPath(name, search, dir string) (string, error) {
	within := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return dir + "/" + path
	}
	if strings.Contains(name, "/") {
		return within(name), nil
	}
	for _, folder := range filepath.SplitList(search) {
		if path, err := exec.LookPath(within(filepath.Join(folder, name))); err == nil {
			return path, nil
		}
	}
	return "", exec.ErrNotFound
}

// explain words an errno of exec, which does not say which of several things it is about.
func (r request) explain(errno syscall.Errno) error {
	if info, err := os.Stat(r.dir); err != nil {
		return fmt.Errorf("its folder %s: %w", r.dir, errors.Unwrap(err))
	} else if !info.IsDir() {
		return fmt.Errorf("its folder %s: %w", r.dir, syscall.ENOTDIR)
	}
	info, err := os.Stat(r.path)
	switch {
	case err != nil:
		return errno
	case info.IsDir():
		return syscall.EISDIR
	case errno == syscall.ENOENT:
		return fmt.Errorf("its interpreter: %w; check its #! line, and that its lines do not end in CRLF", errno)
	case errno == syscall.ENOEXEC:
		return fmt.Errorf("%w; a script must begin with a line such as #!/bin/sh, with no byte order mark", errno)
	case errno == syscall.EACCES && info.Mode()&0o111 == 0:
		return fmt.Errorf("%w; make it executable with chmod +x", errno)
	case errno == syscall.E2BIG:
		return fmt.Errorf("%w; pass long text on stdin, not as an argument or a variable", errno)
	}
	return errno
}
