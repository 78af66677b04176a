//go:build !linux && !darwin

package proc

import (
	"os"
	"syscall"
)

// Without a process table, a tree is its process group.

func executable() (string, error) { return os.Executable() }

func adoptOrphans() {}

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

const ticksPerSecond = 1

func ticks() uint64 { return 0 }

func bootID() string { return "" }

func processes() map[int]process { return nil }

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
