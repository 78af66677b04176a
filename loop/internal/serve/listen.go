package serve

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Listen serves on a private socket, so that events reach the driver, which alone writes the journal.
// It returns the command that an agent starts as its stdio server. Connections share which skills are
// active. Once stop has returned, no tool is running and OnEvent is not called again.
func (s *Server) Listen(ctx context.Context) (argv []string, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		if err != nil {
			cancel()
		}
	}()
	v, err := s.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	program, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp(socketParent(), "vernier-")
	if err != nil {
		return nil, nil, fmt.Errorf("serve skills: %w", err)
	}
	socket := filepath.Join(dir, "mcp")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		os.Remove(dir)
		return nil, nil, fmt.Errorf("serve skills: %w", err)
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	s.serving.Store(v)
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { v.serveConnection(conn) })
		}
	})
	return []string{program, relayWord, socket}, func() {
		cancel()
		serving.Wait()
		v.mu.Lock()
		defer v.mu.Unlock()
		v.stopped = true
		os.RemoveAll(dir)
	}, nil
}

// serveConnection returns when the connection has ended and its calls have returned.
func (v *service) serveConnection(conn net.Conn) {
	defer conn.Close()
	// Closing also frees an answer that the agent is not reading.
	defer context.AfterFunc(v.life, func() { conn.Close() })()
	// A client that breaks the protocol loses its own connection, and says so itself.
	_ = v.protocol.Run(v.life, &mcp.IOTransport{Reader: conn, Writer: conn})
}

// socketParent leaves room for our part of a socket's path, which may have 103 bytes on macOS and 107 on Linux.
func socketParent() string {
	const longest = 75
	if dir := os.TempDir(); filepath.IsAbs(dir) && len(dir) <= longest {
		return dir
	}
	return "/tmp"
}
