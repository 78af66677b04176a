//go:build temporal

package main

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/scripttest"
	"github.com/vernier-loops/vernier/journal"
)

// Each script has a pool of its own on one server, and `vernier` on its PATH.
func TestPoolScript(t *testing.T) {
	t.Parallel()
	server, bin := startTemporal(t), must(buildVernier())(t)
	p := scripttest.Params(t, "../../testdata/fleet/pool")
	setUp := p.Setup
	p.Setup = func(env *testscript.Env) error {
		err := setUp(env)
		env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
		env.Setenv("TEMPORAL_ADDRESS", server.address)
		env.Setenv("VERNIER_POOL", filepath.Base(env.WorkDir))
		env.Setenv("VERNIER_STORE", filepath.Join(env.WorkDir, "store"))
		return err
	}
	testscript.Run(t, p)
}

const styleLoop = `
steps:
  - {id: draft, prompt: Write it., skills: [style], writes: [style.txt]}
  - {id: big, run: head -c 9000000 /dev/urandom > big.bin, writes: [big.bin]}
  - {id: ship, ask: "Ship it?"}
  - {id: check, run: wc -c < big.bin}
returns: {style: "${{ steps.draft.text }}", size: "${{ steps.check.text }}"}
`

func TestS3HoldsARunBetweenWorkers(t *testing.T) {
	t.Parallel()
	server := startTemporal(t)
	store, env := startS3(t)
	r := newRig(t, server.address, store, styleLoop, env...)
	first := r.worker()
	r.fleet("submit", "job", "--repo", ".")
	if _, _, code := r.run("vernier-fleet", "status", "last", "--wait"); code != 1 {
		t.Fatalf("exit code %d at the question", code)
	}
	first.kill()
	second := r.worker()
	if got := r.fleet(
		"approve", "last", "--wait",
	); decode[map[string]string](t, string(got.Output))["size"] != "9000000" {
		t.Errorf("the second worker gave %s", got.Output)
	}
	branch := decode[fleet.Pulled](t, r.ok("vernier-fleet", "pull", "last", "--branch", "--json")).Branch
	if r.ok("vernier", "verify", "last"); r.ok("git", "show", branch+":style.txt") != "tabs\n" {
		t.Error("the branch lacks the agent's work")
	}
	if _, said, _ := r.run("vernier-fleet", "pull", "last"); said != "" || strings.Contains(second.said(), "SDK") {
		t.Errorf("the S3 library has written to stderr:\n%s\n%s", said, second.said())
	}
	eventually(t, "the prune", func() bool {
		return len(decode[fleet.Pruned](t, r.ok("vernier-fleet", "prune", "last", "--json")).Removed) == 1
	})
	if run := r.fleet("status", "last"); !run.Pruned || run.Status != journal.Done {
		t.Errorf("after the prune, the run is %+v", run)
	}

	for what, change := range map[string]string{"a wrong key": "AWS_SECRET_ACCESS_KEY=wrong", "no server": "VERNIER_STORE=" + store + "1"} {
		cmd := r.command("vernier-fleet", "submit", "job", "--repo", ".")
		cmd.Env = append(cmd.Env, change)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 ||
			!strings.Contains(string(out), "cannot use the store s3://runs/team") {
			t.Errorf("%s: %s", what, out)
		}
	}
}

func TestALongRunContinuesAsNew(t *testing.T) {
	t.Parallel()
	server := startTemporal(t, "--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=40")
	r := newRig(t, server.address, t.TempDir(), `
steps:
  - id: many
    repeat: {until: iteration == 20, max: 20}
    steps: [{id: add, run: echo line >> lines.txt, writes: [lines.txt]}]
  - {id: ship, ask: "Ship it?"}
  - {id: count, run: wc -l < lines.txt}
returns: {lines: "${{ steps.count.text }}"}
`)
	r.worker()
	r.run("vernier-fleet", "submit", "job", "--repo", ".", "--wait")
	if got := r.fleet("approve", "last", "--wait"); decode[map[string]string](t, string(got.Output))["lines"] != "20" {
		t.Errorf("the run gave %s", got.Output)
	}
	eventually(t, "one row for the run", func() bool {
		runs := decode[[]*fleet.Run](t, r.ok("vernier-fleet", "status", "--json"))
		return len(runs) == 1 && runs[0].Status == journal.Done
	})
	all := must(tool("temporal", "workflow", "list", "--address", server.address).Output())(t)
	if n := strings.Count(string(all), "ContinuedAsNew"); n < 2 {
		t.Errorf("it continued as new %d times:\n%s", n, all)
	}
}

func TestAWorkerDrains(t *testing.T) {
	t.Parallel()
	server, signs := startTemporal(t), t.TempDir()
	r := newRig(t, server.address, t.TempDir(), `
steps:
  - id: slow
    run: echo began >> "$SIGNS/began"; until test -e "$SIGNS/go"; do sleep 0.05; done; echo slow >> work.txt
    writes: [work.txt]
  - {id: next, run: cat work.txt; echo "$HOME"}
returns: {text: "${{ steps.next.text }}"}
`, "SIGNS="+signs)
	first := r.worker()
	r.fleet("submit", "job", "--repo", ".")
	eventually(t, "the step", func() bool { return len(lines(filepath.Join(signs, "began"))) > 0 })
	_ = first.Process.Signal(syscall.SIGTERM)
	eventually(t, "the drain", func() bool { return strings.Contains(first.said(), "draining") })
	put(t, signs, "go", "")
	if <-first.gone; first.ProcessState.ExitCode() != 0 || !strings.Contains(first.said(), "handed back") {
		t.Fatalf("the worker left with %v", first.ProcessState)
	}
	second := r.worker()
	got := decode[map[string]string](t, string(r.fleet("status", "last", "--wait").Output))["text"]
	if got != "slow\n"+second.Dir || len(lines(filepath.Join(signs, "began"))) != 1 {
		t.Errorf("the next step gave %q, after %d tries of the first", got, len(lines(filepath.Join(signs, "began"))))
	}
}

func TestTLSAndAnAPIKeyReachTheServer(t *testing.T) {
	t.Parallel()
	server := startTemporal(t, "--namespace", "team")
	plain := &http.Transport{Protocols: new(http.Protocols)}
	plain.Protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.address})
	proxy.Transport, proxy.FlushInterval = plain, -1
	// gRPC puts an error's status in the headers, which end the stream. After a flush it has to be in the trailers.
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Header.Get("Grpc-Status") != "" {
			response.Trailer, response.Header = response.Header, http.Header{
				"Content-Type": response.Header["Content-Type"],
			}
			response.Trailer.Del("Content-Type")
			response.Trailer.Del("Content-Length")
		}
		return nil
	}
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer dummy-key" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, req)
	}))
	front.EnableHTTP2, front.TLS = true, &tls.Config{}
	front.StartTLS()
	t.Cleanup(front.Close)
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(
		ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600,
	); err != nil {
		t.Fatal(err)
	}

	r := newRig(t, front.Listener.Addr().String(), t.TempDir(), "steps: [{id: one, run: 'true'}]",
		"TEMPORAL_NAMESPACE=team", "TEMPORAL_API_KEY=dummy-key", "TEMPORAL_TLS_SERVER_CA_CERT_PATH="+ca)
	r.worker()
	r.fleet("submit", "job", "--repo", ".", "--wait")
	for flag, want := range map[string]string{"--api-key=wrong": "401", "--tls-server-name=other.test": "certificate", "--namespace=nowhere": `no namespace "nowhere"`} {
		if _, said, code := r.run("vernier-fleet", "status", flag); code == 0 || !strings.Contains(said, want) {
			t.Errorf("%s: exit code %d, %s", flag, code, said)
		}
	}
}
