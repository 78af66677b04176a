package live

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/internal/transcript"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Follower shows a run that another process drives, from the files in its folder.
// It begins where the latest driver did, and so shows what that one's terminal would have.
type Follower struct {
	w        io.Writer
	terminal view.Terminal
	loop     *spec.Loop
	folder   runfolder.Folder
	quiet    bool

	journal *journal.Follower
	workdir string
	// progress is nil before the first records, and when quiet.
	progress *Progress
	// turns are the attempts under way, oldest first.
	turns []*turn
	// since is when the latest driver began, and logShown how much of a detached one's log has been shown.
	since    time.Time
	logShown int64
	// left says that this driver has written its last record.
	left bool
}

// turn is how far the events of a running attempt have been read.
type turn struct {
	address, path string
	next          int64
	// lastCall is the id of the latest call, which an agent may report twice.
	lastCall string
}

// NewFollower follows the run of l in a folder. If quiet, it shows only a detached driver's warnings and errors.
func NewFollower(w io.Writer, t view.Terminal, l *spec.Loop, runDir string, quiet bool) *Follower {
	folder := runfolder.Folder(runDir)
	records := journal.Follow(folder.Journal())
	return &Follower{w: w, terminal: t, loop: l, folder: folder, quiet: quiet, journal: records}
}

// ShowNews shows what has happened since the last call. It never waits.
func (f *Follower) ShowNews() error {
	records, damage := f.journal.Next()
	latest := 0
	for i, r := range records {
		if r.Meta != nil || r.Resumed != nil {
			latest, f.since, f.logShown, f.left = i, r.At, 0, false
		}
		f.left = f.left || r.Outcome != nil
		if r.Meta != nil {
			f.workdir = r.Meta.Workdir
		} else if r.Resumed != nil {
			f.workdir = cmp.Or(r.Resumed.Workdir, f.workdir)
		}
	}
	// A line below the tree has that drawn again, so the log comes before or after it where it can.
	if !f.left {
		f.showLog()
	}
	if !f.quiet && f.progress == nil {
		f.progress = NewProgress(f.w, f.terminal, f.loop, records[:latest])
		f.showRecords(records[latest:], false)
	} else if !f.quiet {
		f.showRecords(records, true)
	}
	return damage
}

// showRecords shows records, and the calls of the attempts that are then under way.
// With all, it also shows the last calls of those that have ended.
func (f *Follower) showRecords(records []journal.Record, all bool) {
	for _, r := range records {
		i := slices.IndexFunc(f.turns, func(t *turn) bool { return t.address == r.Address })
		if i >= 0 && all {
			f.showCalls(f.turns[i])
		}
		f.progress.Record(r)
		switch {
		case r.Started != nil && !r.Reused:
			path := f.folder.Path(runfolder.EvidenceName(r.Started.Files, stored.RoleEvents))
			f.turns = append(f.turns, &turn{address: r.Address, path: path, next: -transcript.PageText})
		case r.Result != nil && i >= 0:
			f.turns = slices.Delete(f.turns, i, i+1)
		}
	}
	for _, t := range f.turns {
		f.showCalls(t)
	}
}

func (f *Follower) showCalls(t *turn) {
	file, info := openRegular(t.path)
	if file == nil {
		return
	}
	defer file.Close()
	for more := true; more; {
		page, err := transcript.Read(file, info.Size(), t.next)
		if err != nil {
			// The journal still tells of the attempt.
			return
		}
		for _, e := range page.Entries {
			if e.Kind == transcript.Call && (e.ID == "" || e.ID != t.lastCall) {
				t.lastCall = e.ID
				call := strings.TrimSpace(e.Tool + " " + strings.TrimPrefix(e.Subject, f.workdir+"/"))
				f.progress.Progress(t.address, executor.Progress{Tool: call})
			}
		}
		t.next, more = page.Next, page.More
	}
}

// showLog passes on the whole lines that a detached driver has added to its log.
func (f *Follower) showLog() {
	file, info := openRegular(f.folder.DriverLog())
	if file == nil {
		return
	}
	defer file.Close()
	if info.ModTime().Before(f.since) {
		// An earlier driver wrote it.
		return
	}
	// What cannot be read now is tried again with the next news.
	added, _ := io.ReadAll(io.NewSectionReader(file, f.logShown, transcript.PageText))
	text := string(added)
	if text = text[:strings.LastIndexByte(text, '\n')+1]; text == "" {
		return
	}
	f.logShown += int64(len(text))
	if f.progress != nil {
		defer f.progress.Suspend()()
	}
	_, _ = io.WriteString(f.w, view.Safe(text))
}

// openRegular returns nil for a file that is missing, and for a link or a pipe that an agent has put in its place.
func openRegular(path string) (*os.File, os.FileInfo) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, nil
	}
	return file, info
}

// Close leaves the tree on the screen as the run left it, and shows the rest of the log below.
func (f *Follower) Close() {
	if f.progress != nil {
		f.progress.Close()
	}
	f.progress = nil
	f.showLog()
}
