//go:build linux && !amd64

package faulttest

func withOlderCalls(calls map[int32]call) map[int32]call { return calls }
