//go:build temporal

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor/executortest"
)

// These tests run where loopback is the only network, so every port is theirs.
func init() {
	isolate = func() {
		// The namespace's environment is built from nothing, and vernier is built in it.
		if strings.HasSuffix(os.Args[0], ".test") && os.Getenv(goVariable) == "" {
			settings, _ := exec.Command("go", "env", "-json", "GOROOT", "GOCACHE", "GOMODCACHE", "GOFLAGS").Output()
			_ = os.Setenv(goVariable, string(settings))
		}
		executortest.Isolate()
	}
}

const goVariable = "VERNIER_TEST_GO"

var buildVernier = sync.OnceValues(func() (string, error) {
	var settings map[string]string
	if err := json.Unmarshal([]byte(os.Getenv(goVariable)), &settings); err != nil {
		return "", fmt.Errorf("go env: %w", err)
	}
	bin := filepath.Join(os.Getenv("HOME"), "bin")
	cmd := exec.Command(filepath.Join(settings["GOROOT"], "bin", "go"), "build", "-buildvcs=false", "-o", bin+"/",
		"../vernier")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	for name, value := range settings {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return bin, nil
})

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

var lastPort atomic.Int32

// freePort lies below the kernel's own choices, as does the port 10,000 above it that SeaweedFS adds.
func freePort() string { return strconv.Itoa(8000 + int(lastPort.Add(1))) }

// daemon is a program that runs until it is killed, or its test ends.
type daemon struct {
	*exec.Cmd
	log  string
	gone chan struct{}
}

func spawn(t testing.TB, cmd *exec.Cmd) *daemon {
	t.Helper()
	log := must(os.CreateTemp(t.TempDir(), "log"))(t)
	defer log.Close()
	d := &daemon{cmd, log.Name(), make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run .ci/install-fleet", err)
	}
	go func() { _ = cmd.Wait(); close(d.gone) }()
	t.Cleanup(func() {
		d.kill()
		if strings.Contains(d.said(), "DATA RACE") {
			t.Error("a data race")
		}
		if said := d.said(); t.Failed() {
			t.Logf("%s said:\n%s", cmd.Args[:2], said[max(len(said)-6000, 0):])
		}
	})
	return d
}

func (d *daemon) kill() { _ = d.Process.Kill(); <-d.gone }

func (d *daemon) said() string { text, _ := os.ReadFile(d.log); return string(text) }

// await is eventually, for what cannot come once the daemon has ended.
func (d *daemon) await(t testing.TB, name string, holds func() bool) {
	t.Helper()
	eventually(t, name, func() bool {
		select {
		case <-d.gone:
			t.Fatalf("%s has ended", name)
		default:
		}
		return holds()
	})
}

func tool(name string, args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(executortest.Tools(), "fleet", "bin", name), args...)
}

// temporalServer is a dev server that keeps its state across a restart.
type temporalServer struct {
	*daemon
	address string
	args    []string
}

func startTemporal(t testing.TB, args ...string) *temporalServer {
	port := freePort()
	s := &temporalServer{address: "127.0.0.1:" + port, args: append([]string{
		"server",
		"start-dev",
		"--headless",
		"--ip",
		"127.0.0.1",
		"--port",
		port,
		"--db-filename",
		filepath.Join(t.TempDir(), "pool.db"),
		"--sqlite-pragma",
		"journal_mode=WAL",
		"--log-level",
		"error",
	}, args...)}
	s.start(t)
	return s
}

func (s *temporalServer) start(t testing.TB) {
	s.daemon = spawn(t, tool("temporal", s.args...))
	s.await(t, "Temporal", func() bool { return strings.Contains(s.said(), "Server:") })
}

// startS3 starts SeaweedFS with a bucket, and returns the URL of a store in it and the variables that reach that.
func startS3(t testing.TB) (store string, env []string) {
	dir, port, master := t.TempDir(), freePort(), freePort()
	put(
		t,
		dir,
		"s3.json",
		`{"identities": [{"name": "pool", "credentials": [{"accessKey": "dummy", "secretKey": "dummy-secret"}], "actions": ["Admin", "Read", "Write", "List"]}]}`,
	)
	cmd := tool(
		"weed",
		"server",
		"-ip=127.0.0.1",
		"-dir="+dir,
		"-master.telemetry=false",
		"-master.port="+master,
		"-volume.port="+freePort(),
		"-filer.port="+freePort(),
		"-master.volumeSizeLimitMB=64",
		"-volume.max=50",
		"-volume.minFreeSpace=0",
		"-s3",
		"-s3.port="+port,
		"-s3.port.iceberg=0",
		"-s3.config="+filepath.Join(dir, "s3.json"),
	)
	cmd.Dir = dir
	spawn(t, cmd)
	eventually(t, "SeaweedFS", func() bool {
		conn, err := (&net.Dialer{}).DialContext(context.Background(), "tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	eventually(t, "the bucket", func() bool {
		shell := tool("weed", "shell", "-master=127.0.0.1:"+master)
		shell.Stdin = strings.NewReader("s3.bucket.create -name runs\ns3.bucket.list\n")
		out, _ := shell.CombinedOutput()
		return strings.Contains(string(out), "runs\tsize")
	})
	return "s3://runs/team?region=us-east-1&use_path_style=true&endpoint=http://127.0.0.1:" + port,
		[]string{"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy-secret", "AWS_EC2_METADATA_DISABLED=true"}
}

func put(t testing.TB, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}
