package trace

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

type scripted struct{}

func (scripted) Capabilities() executor.Capabilities {
	return executor.Capabilities{Tokens: true, Cost: true}
}

func (scripted) Run(context.Context, executor.Request) executor.Result {
	return executor.Result{
		Text:  "SECRET answer",
		Usage: executor.Usage{InputTokens: 120, OutputTokens: 7, CostUSD: new(0.25)},
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// drive runs a loop whose agent fails once, up to a question, and then on from there. It returns each exporter's error.
func drive(t *testing.T, endpoint string) (lost []error) {
	dir := t.TempDir()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b")
	check(t, os.WriteFile(filepath.Join(dir, "fix.loop.yaml"), []byte(`
steps:
  - id: rounds
    repeat: {until: "true", max: 2}
    steps: [{id: draft, prompt: SECRET prompt, skills: [review], contract: [{run: 'echo SECRET; test $VERNIER_ATTEMPT = 2'}]}]
  - {id: ship, ask: SECRET question}
  - {id: tag, run: echo SECRET}
`), 0o644))
	l, err := spec.Load(filepath.Join(dir, "fix.loop.yaml"))
	check(t, err)
	p := &loop.Project{Dir: dir, Home: t.TempDir(), Executors: map[string]executor.Executor{"agent": scripted{}}}
	plan, err := p.Plan(l, loop.Options{})
	check(t, err)
	run, err := plan.Start()
	for _, want := range []journal.Status{journal.NeedsHuman, journal.Done} {
		if want == journal.Done {
			run, err = p.Resume("last",
				loop.Resume{Answer: &journal.Answer{Verdict: journal.Approve, Note: "SECRET note"}})
		}
		check(t, err)
		e := FromEnv()
		result, err := run.Drive(t.Context(), loop.Drive{OnPast: e.Past, OnRecord: e.Record})
		if check(t, err); result.Status != want {
			t.Fatalf("the run is %s", result.Status)
		}
		lost = append(lost, e.Close())
	}
	return lost
}

func TestSpansDecodeWithTheOfficialTypes(t *testing.T) {
	var mu sync.Mutex
	var all []*otlp.Span
	// However slow this machine is, a collector that answers is heard.
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "60000")
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		raw, _ := io.ReadAll(r.Body)
		var request collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(raw,
			&request); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("X-Key") != "a b" ||
			strings.Contains(string(raw), "SECRET") {
			t.Errorf("%s %v: %v in %q", r.URL, r.Header, err, raw)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, request.ResourceSpans[0].ScopeSpans[0].Spans...)
	}))
	defer server.Close()
	for _, err := range drive(t, server.URL+"/") {
		check(t, err)
	}

	byID := map[string]*otlp.Span{}
	for _, s := range all {
		byID[string(s.SpanId)] = s
	}
	var paths []string
	for _, s := range all {
		path := s.Name + " " + strings.TrimPrefix(s.GetStatus().GetCode().String(), "STATUS_CODE_")
		for up := byID[string(s.ParentSpanId)]; up != nil; up = byID[string(up.ParentSpanId)] {
			path = up.Name + " > " + path
		}
		if paths = append(
			paths,
			path,
		); string(s.TraceId) != string(all[0].TraceId) || len(s.TraceId) != 16 || s.EndTimeUnixNano < s.StartTimeUnixNano ||
			s.StartTimeUnixNano == 0 {
			t.Errorf("%v", s)
		}
	}
	const pass = "run fix > step rounds > step rounds[]"
	want := []string{
		pass + " > step draft > attempt draft ERROR",
		pass + " > step draft > attempt draft OK",
		pass + " > step draft OK",
		pass + " UNSET",
		"run fix > step rounds OK",
		"run fix UNSET",
		"run fix > step ship UNSET",
		"run fix > resume fix > step ship OK",
		"run fix > resume fix > step tag > attempt tag OK",
		"run fix > resume fix > step tag OK",
		"run fix > resume fix OK",
	}
	if !slices.Equal(paths, want) {
		t.Fatalf("got\n%s", strings.Join(paths, "\n"))
	}
	got := map[string]*common.AnyValue{}
	for _, pair := range all[0].Attributes {
		got[pair.Key] = pair.Value
	}
	if got["gen_ai.usage.input_tokens"].GetIntValue() != 120 || got["gen_ai.usage.output_tokens"].GetIntValue() != 7 ||
		got["vernier.usage.cost_usd"].GetDoubleValue() != 0.25 ||
		got["vernier.skills.loaded"].GetArrayValue().GetValues()[0].GetStringValue() != "review" {
		t.Errorf("got %v", got)
	}
}

func TestACollectorThatHangsOrIsGoneFailsNoRun(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "100")
	release := make(chan struct{})
	hung := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer hung.Close()
	defer close(release)
	gone := httptest.NewServer(nil)
	gone.Close()
	for _, endpoint := range []string{hung.URL, gone.URL, "not a URL"} {
		if lost := drive(t,
			endpoint); lost[1] == nil ||
			!strings.Contains(lost[1].Error(), "4 of 4 spans did not reach") {
			t.Errorf("%s: %v", endpoint, lost)
		}
	}
}

func TestACollectorThatHasBeenSilentGetsLessTimeAtTheEnd(t *testing.T) {
	asked, release := make(chan struct{}), make(chan struct{})
	hung := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(asked)
		<-release
	}))
	defer hung.Close()
	defer close(release)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", hung.URL)
	e := FromEnv()
	defer e.cancel()
	defer close(e.queue)
	later := time.Now().Add(time.Hour)
	if got := e.patience(later); got != grace {
		t.Errorf("before any request it gets %v", got)
	}
	for range maxBatch {
		e.queue <- nil
	}
	<-asked
	if got := e.patience(later); got != lastChance {
		t.Errorf("after an hour's silence it gets %v", got)
	}
}

func TestARunJoinsTheTraceThatItWasStartedIn(t *testing.T) {
	const trace, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	for text, joins := range map[string]bool{
		"00-" + trace + "-" + parent + "-01": true, "00-" + trace + "-0000000000000000-01": false, "x-y-z": false,
	} {
		var f spans
		f.add(&journal.Record{Type: journal.TypeMeta, Seq: 1, Meta: &journal.Meta{Format: 1, TraceParent: text}})
		if got := fmt.Sprintf("%x %x", f.traceID, f.open[""].parent); (got == trace+" "+parent) != joins {
			t.Errorf("%q gives %s", text, got)
		}
	}
}
