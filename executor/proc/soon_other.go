//go:build !linux

package proc

// Only Linux can poll a child together with a socket, so here reap collects every command.

func exitsSoon(int) bool { return false }

func awaitRequestBriefly() {}
