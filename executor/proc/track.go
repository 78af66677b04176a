package proc

import (
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// processList is the file of Track: the commands that a supervisor had running. Its times are in ticks.
type processList struct {
	Boot       string `json:"boot"`
	Supervisor int    `json:"supervisor"`
	// Written is a time at which the supervisor and each of the commands still ran.
	Written  uint64          `json:"written"`
	Commands []listedCommand `json:"commands"`
}

type listedCommand struct {
	Mark string `json:"mark"`
	// Leader is 0 for a command that was about to start.
	Leader int    `json:"leader"`
	Began  uint64 `json:"began"`
}

// Track has the supervisor keep a list of its running commands in a file, which Close removes.
// If an earlier supervisor has left a list there, because it was killed together with its driver,
// Track first ends what is left of those commands.
func (s *Supervisor) Track(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("cannot keep the list of processes: %w", err)
	}
	defer file.Close()
	var earlier processList
	if json.NewDecoder(file).Decode(&earlier) == nil {
		killAbandoned(earlier.abandoned())
	}
	if err := s.send(request{kind: requestTrack}, file); err != nil {
		return fmt.Errorf("cannot hand %s to the process supervisor: %w", path, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listPath = path
	return nil
}

// abandoned returns the trees that may still have processes. A pid alone proves nothing, as pids are reused.
func (l processList) abandoned() (trees []*tree) {
	if l.Boot != bootID() {
		return nil
	}
	table := processes()
	// The list is a copy, as when a project is copied during a run, and the original is still in use.
	if p, listed := table[l.Supervisor]; listed && !p.zombie && p.started <= l.Written {
		return nil
	}
	for _, c := range l.Commands {
		t := &tree{mark: c.Mark, began: c.Began}
		if l.sessionIsOurs(c, table) {
			t.leader = c.Leader
		}
		trees = append(trees, t)
	}
	return trees
}

// sessionIsOurs reports whether the session that has the leader's number is still the command's.
// The number is not given out again while the session has a member, so one old member is proof.
func (l processList) sessionIsOurs(c listedCommand, table map[int]process) bool {
	if leader, listed := table[c.Leader]; listed {
		return c.Began <= leader.started && leader.started <= l.Written
	}
	for _, p := range table {
		// The supervisor lived for up to a second after it last wrote.
		if p.session == c.Leader && c.Began <= p.started && p.started <= l.Written+ticksPerSecond {
			return true
		}
	}
	return false
}

// track makes file the supervisor's list, and writes it again every second while a command runs.
func (s *supervision) track(file *os.File) {
	s.list, s.boot = file, bootID()
	go func() {
		for range time.Tick(time.Second) {
			s.mu.Lock()
			if len(s.jobs) > 0 {
				s.writeList()
			}
			s.mu.Unlock()
		}
	}()
}

// writeList needs mu held. A reader takes only the first JSON value, so the end of a longer list may stay.
func (s *supervision) writeList() {
	if s.list == nil {
		return
	}
	l := processList{Boot: s.boot, Supervisor: os.Getpid(), Written: ticks()}
	for _, p := range s.prepared {
		l.Commands = append(l.Commands, listedCommand{Mark: p.tree.mark, Began: p.tree.began})
	}
	for _, j := range s.jobs {
		l.Commands = append(l.Commands, listedCommand{Mark: j.mark, Leader: j.leader, Began: j.began})
	}
	text, _ := json.Marshal(l) // Strings and numbers always marshal.
	// This fails on a full disk, where the driver's own writes fail too, and it reports that.
	_, _ = s.list.WriteAt(append(text, '\n'), 0)
}
