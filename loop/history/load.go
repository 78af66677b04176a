package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/boltfile"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
)

// entry is a run as it is now.
type entry struct {
	id string
	summary
	pid     int
	problem string
	// computed says that the summary came from the journal, and is fit for the index.
	computed bool
}

// stamp tells whether a journal has changed.
type stamp struct{ size, modified int64 }

func stampOf(runDir string) (stamp, error) { return stampAt(unix.AT_FDCWD, runDir) }

func stampAt(dirFD int, runDir string) (stamp, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(dirFD, runDir+"/"+runfolder.JournalName, &stat, 0)
	if err == nil && stat.Size == 0 {
		// A start that has written no record yet is not a run. If it was killed, the next one clears it away.
		folder := runfolder.Folder(runDir)
		starting := filepath.Join(runfolder.Root(runDir+"/../..").Starting(), folder.ID())
		if unix.Faccessat(dirFD, starting, unix.F_OK, 0) == nil {
			return stamp{}, fs.ErrNotExist
		}
	}
	return stamp{stat.Size, stat.Mtim.Nano()}, err
}

// absent reports that a folder is no run: one about to begin, a pruned one, or something else.
func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func folders(root string) ([]string, error) {
	dir, err := os.Open(runsIn(root))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot list the runs: %w", err)
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return nil, fmt.Errorf("cannot list the runs: %w", err)
	}
	return slices.DeleteFunc(names, runfolder.IsDeleted), nil
}

// listing is a folder under runs/, with its journal's stamp or why it has none.
type listing struct {
	id string
	stamp
	err error
}

func listFolders(root string) ([]listing, error) {
	ids, err := folders(root)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	dir, err := os.Open(runsIn(root))
	if err != nil {
		return nil, fmt.Errorf("cannot list the runs: %w", err)
	}
	defer dir.Close()
	all, dirFD := make([]listing, len(ids)), int(dir.Fd())
	inParallel(len(ids), func(i int) {
		now, err := stampAt(dirFD, ids[i])
		all[i] = listing{ids[i], now, err}
	})
	return all, nil
}

// load returns every run, and brings the index up to date.
func load(root string, warn func(string)) ([]*entry, error) {
	var (
		index, indexed = journal.IndexOf(root), map[string]*entry{}
		outdated       bool
		readErr        error
		reading        sync.WaitGroup
	)
	reading.Go(func() {
		names := interned{}
		readErr = index.Rows(func(id, data []byte) {
			e := &entry{id: string(id)}
			outdated = !e.decode(data, names) || outdated
			indexed[e.id] = e
		})
	})
	seen, err := listFolders(root)
	reading.Wait()
	if err != nil || len(seen)+len(indexed) == 0 {
		return nil, err
	}

	runs, found := runsIn(root), make([]*entry, len(seen))
	inParallel(len(seen), func(i int) {
		now := seen[i]
		if absent(now.err) {
			return
		}
		e := indexed[now.id]
		if e == nil || now.err != nil || e.stamp != now.stamp {
			e = &entry{id: now.id, summary: summary{stamp: now.stamp}}
			e.read(filepath.Join(runs, e.id))
		}
		if !e.status.Finished() {
			e.askLock(filepath.Join(runs, e.id))
		}
		found[i] = e
	})

	entries, changes, missed := found[:0], map[string][]byte{}, false
	for _, e := range found {
		if e == nil {
			continue
		}
		entries = append(entries, e)
		delete(indexed, e.id)
		// A running run's summary would be stale at once, and its driver stores the last one.
		if e.computed && e.status != journal.Running {
			changes[e.id] = e.encode()
			// A driver that has only just finished may be about to create the index.
			missed = missed || e.recorded != "" && !e.legacy && !held(filepath.Join(runs, e.id))
		}
	}
	for id := range indexed {
		// A run that began and ended since the folder was listed keeps its summary.
		if _, err := stampOf(filepath.Join(runs, id)); absent(err) {
			changes[id] = nil
		}
	}

	switch {
	case errors.Is(readErr, boltfile.ErrDamaged):
		warn(readErr.Error() + "; it is rebuilt from the journals")
	case errors.Is(readErr, fs.ErrNotExist):
		if missed {
			warn("the index of runs in " + root + " is missing; it is rebuilt from the journals")
		}
	case readErr != nil:
		warn(readErr.Error() + "; the journals were read instead")
		clear(changes)
	case outdated:
		warn("the index of runs in " + root + " is of another version; it is rebuilt from the journals")
	}
	if len(changes) == 0 {
		return entries, nil
	}
	switch err := index.Put(changes); {
	case errors.Is(err, boltfile.ErrDamaged):
		// Only writing touches the list of free pages.
		_ = index.Drop()
		warn(err.Error() + "; it will be rebuilt from the journals")
	case err != nil && !errors.Is(err, boltfile.ErrBusy):
		warn(err.Error())
	}
	return entries, nil
}

func held(runDir string) bool {
	_, held := journal.Holder(runDir)
	return held
}

// read computes e's summary from its journal. The stamp must have been taken before.
func (e *entry) read(runDir string) { e.scan(runDir, func(*journal.Record) {}) }

// scan is read, and passes each record on once it is counted.
func (e *entry) scan(runDir string, each func(*journal.Record)) {
	var t Tally
	err := journal.Scan(runfolder.Folder(runDir).Journal(), func(r *journal.Record) {
		t.Add(r)
		each(r)
	})
	e.summary, e.computed, e.problem = t.summary(e.stamp), err == nil, ""
	if e.loopID == "" {
		e.guessFromID()
	}
	if err != nil {
		e.status, e.problem = Unreadable, err.Error()
	}
	if _, ok := errors.AsType[*journal.DamageError](err); ok {
		e.status = Damaged
	}
}

// guessFromID describes a run that has no meta record by its id, <loopId>-<YYYYMMDDhhmmss>-<hex>.
func (e *entry) guessFromID() {
	e.startedAt = e.modified / int64(time.Millisecond)
	e.updatedAt = e.startedAt
	if parts := strings.Split(e.id, "-"); len(parts) >= 3 {
		if at, err := time.Parse("20060102150405", parts[len(parts)-2]); err == nil {
			e.loopID, e.startedAt = strings.Join(parts[:len(parts)-2], "-"), at.UnixMilli()
		}
	}
}

func (e *entry) mayBeRunning() bool { return !e.status.Finished() && e.problem == "" && !e.legacy }

// askLock adds what only the lock can tell about an unfinished run.
func (e *entry) askLock(runDir string) {
	for range 3 {
		if !e.mayBeRunning() {
			return
		}
		if pid, held := journal.Holder(runDir); held {
			e.status, e.pid = journal.Running, pid
			return
		}
		// Its driver may have finished between the reading and the probe.
		now, err := stampOf(runDir)
		if err != nil || now == e.stamp {
			return
		}
		e.stamp = now
		e.read(runDir)
	}
}

func inParallel(n int, do func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	workers.Wait()
}
