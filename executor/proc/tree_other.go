//go:build !linux

package proc

import (
	"os"
	"syscall"
)

// Without a subreaper, a tree is its process group.

func executable() (string, error) { return os.Executable() }

func adoptOrphans() {}

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func ticks() uint64 { return 0 }

func (s *supervision) mayHaveLeftovers(j *job) bool { return syscall.Kill(-j.leader, 0) == nil }

func membersOf(trees []*tree, _ bool) map[*tree][]int {
	groups := map[*tree][]int{}
	for _, t := range trees {
		if t.leader != 0 {
			groups[t] = []int{-t.leader}
		}
	}
	return groups
}
