//go:build linux || darwin

package proc

import (
	"bytes"
	"math"
	"os"
	"slices"
)

// membersOf returns the processes of each tree: those in its sessions, the orphans
// that carry its mark, and all that descend from either. In the supervisor an
// orphan with neither goes to a terminating tree, once no other tree can have made it.
func membersOf(trees []*tree, supervising bool) map[*tree][]int {
	var (
		table     = processes()
		self      = os.Getpid()
		bySession = map[int]*tree{}
		owners    = map[int]*tree{}
		// Nothing that started before first belongs to a tree, nor before oldest to one that goes on.
		first, oldest uint64 = math.MaxUint64, math.MaxUint64
		// fallback takes the orphans that no tree can be shown to own.
		fallback *tree
		// Where orphans go to init, any recent process may be one.
		adopting = supervising && adoptsOrphans
	)
	for _, t := range trees {
		for _, session := range append(t.sessions, t.leader) {
			bySession[session] = t
		}
		first = min(first, t.began)
		if t.terminating {
			fallback = t
		} else {
			oldest = min(oldest, t.began)
		}
	}
	// A leader of 0 is one that the driver never heard of, and session 0 is the kernel's.
	delete(bySession, 0)

	var owner func(pid int) *tree
	owner = func(pid int) *tree {
		p, listed := table[pid]
		if t, known := owners[pid]; known || !listed || pid == self {
			return t
		}
		owners[pid] = nil
		t := bySession[p.session]
		if t == nil {
			t = owner(p.parent)
		}
		adopted := adopting && p.parent == self
		if t == nil && (adopted || !adopting && p.started >= first) {
			t = marked(pid, trees)
		}
		if t == nil && adopted && p.started < oldest {
			t = fallback
		}
		owners[pid] = t
		return t
	}

	members := map[*tree][]int{}
	for pid, p := range table {
		t := owner(pid)
		// The supervisor reaps its zombies at once. Init may never.
		if t == nil || p.zombie && !adopting {
			continue
		}
		members[t] = append(members[t], pid)
		if p.session != t.leader && p.session != table[self].session && !slices.Contains(t.sessions, p.session) {
			t.sessions = append(t.sessions, p.session)
		}
	}
	// Parents first, so that a shell does not go on to its next command when its child dies.
	for _, pids := range members {
		slices.Sort(pids)
	}
	return members
}

func marked(pid int, trees []*tree) *tree {
	environment := environmentOf(pid)
	for _, t := range trees {
		if bytes.Contains(environment, []byte(t.mark+"\x00")) {
			return t
		}
	}
	return nil
}
