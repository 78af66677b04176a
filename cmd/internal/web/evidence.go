package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// evidence is a file that a row has left in the run's folder.
type evidence struct {
	// Role is as in journal.Evidence, or "check" or "patch".
	Role string `json:"role"`
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Check is the number, from 1, of the check that printed it.
	Check int `json:"check,omitempty"`
	// Problem says why it cannot be shown.
	Problem string `json:"problem,omitempty"`
}

func (f *followed) evidence(row *history.Row) []evidence {
	prefix := ""
	if row.Started != nil {
		prefix = row.Started.Files
	}
	files := []evidence{}
	add := func(e evidence, recorded bool) {
		file, size, err := openInRun(f.dir, e.Name)
		switch later := f.lastWriter[e.Name]; {
		case errors.Is(err, errNoFile), err != nil && !recorded:
			return
		case err != nil:
			e.Problem = err.Error()
		case later != nil && later != row:
			e.Problem = fmt.Sprintf("%s was overwritten by %s", e.Name, later.Address)
		}
		if err == nil {
			e.Size = size
			file.Close()
		}
		files = append(files, e)
	}
	rechecks := 0
	for _, r := range row.Records {
		switch {
		case r.Answer != nil && r.Answer.Verdict == journal.Recheck:
			rechecks++
		case r.Result != nil:
			for _, e := range r.Result.Evidence {
				add(evidence{Role: e.Role, Name: e.Path}, true)
			}
		case r.Contract != nil && prefix != "":
			for i := range r.Contract.Checks {
				name := runfolder.EvidenceName(runfolder.CheckPrefix(prefix, i+1, rechecks), stored.RoleStdout)
				add(evidence{Role: "check", Name: name, Check: i + 1}, false)
			}
		case r.Merge != nil && r.Merge.Saved != "":
			add(evidence{Role: "patch", Name: r.Merge.Saved}, true)
		}
	}
	// No record lists the files of an attempt that is still running.
	if row.State == history.Running && prefix != "" {
		for _, role := range stored.Roles {
			add(evidence{Role: role, Name: runfolder.EvidenceName(prefix, role)}, false)
		}
	}
	return files
}

var errNoFile = errors.New("is not a file")

// openInRun is the one way to a file's bytes. Neither a name nor a link can lead it out of the run's folder.
func openInRun(dir, name string) (*os.File, int64, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, 0, notFound(err)
	}
	defer root.Close()
	// Opening a named pipe would otherwise wait for ever.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, notFound(fmt.Errorf("%q is not in the run's folder: %w", name, errors.Unwrap(err)))
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = notFound(fmt.Errorf("%q %w", name, errNoFile))
	}
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}

// excerpt is a text or, if that is too long, its two ends.
type excerpt struct {
	Head    string `json:"head"`
	Omitted int64  `json:"omitted,omitempty"`
	Tail    string `json:"tail,omitempty"`
}

func readExcerpt(dir, name string, limit int64) (*excerpt, error) {
	file, size, err := openInRun(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size <= limit {
		text, err := io.ReadAll(io.LimitReader(file, size))
		return &excerpt{Head: string(text)}, err
	}
	head, headErr := io.ReadAll(io.LimitReader(file, limit/2))
	tail, tailErr := io.ReadAll(io.NewSectionReader(file, size-limit/2, limit/2))
	if end := bytes.LastIndexByte(head, '\n'); end > len(head)/2 {
		head = head[:end+1]
	}
	if start := bytes.IndexByte(tail, '\n'); start < len(tail)/2 {
		tail = tail[start+1:]
	}
	return &excerpt{string(head), size - int64(len(head)+len(tail)), string(tail)}, errors.Join(headErr, tailErr)
}

// maxOutput bounds one piece of a file that is followed.
const maxOutput = 256 << 10

// output is the text of a growing file from From up to Next.
type output struct {
	Text string `json:"text"`
	From int64  `json:"from"`
	Next int64  `json:"next"`
}

// readOutput reads what an attempt has printed since a byte, or the end of that. It was masked as it was written.
func readOutput(dir, name string, from int64) (*output, error) {
	if strings.Contains(name, "/") {
		return nil, notFound(fmt.Errorf("%q is not what an attempt has printed", name))
	}
	file, size, err := openInRun(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	start := min(max(from, size-maxOutput), size)
	text, err := io.ReadAll(io.NewSectionReader(file, start, size-start))
	if end := bytes.IndexByte(text, '\n'); start > from && end < len(text)/2 {
		text, start = text[end+1:], start+int64(end+1)
	}
	// The rest of the last character may be on its way.
	for back := 1; back < utf8.UTFMax && back <= len(text); back++ {
		if last := text[len(text)-back:]; utf8.RuneStart(last[0]) && !utf8.FullRune(last) {
			text = text[:len(text)-back]
			break
		}
	}
	return &output{string(text), start, start + int64(len(text))}, err
}

// printed reports whether one of the row's files is shown as its output. The answer of an agent that
// has no events is all that it printed.
func (v *rowView) printed(e evidence) bool {
	hasEvents := slices.ContainsFunc(v.Files, func(e evidence) bool { return e.Role == stored.RoleEvents })
	return e.Role == stored.RoleStdout || e.Role == stored.RoleStderr || e.Role == stored.RoleFinal && !hasEvents
}

// skillFiles names the SKILL.md of each snapshot that a row was given.
func (v *rowView) skillFiles() (names []string) {
	for _, r := range v.Records {
		if r.Started == nil || r.Started.Skills == nil {
			continue
		}
		for _, skill := range slices.Concat(r.Started.Skills.Resolved, r.Started.Skills.Offered) {
			if skill.Snapshot != "" {
				names = append(names, skill.Snapshot+"/SKILL.md")
			}
		}
	}
	return names
}
