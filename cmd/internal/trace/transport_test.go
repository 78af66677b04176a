package trace

import (
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

func TestGRPC(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "60000")
	for status, want := range map[string]string{"0": "", "16": `gRPC status "16"`} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			raw, _ := io.ReadAll(r.Body)
			var request collector.ExportTraceServiceRequest
			err := proto.Unmarshal(raw[5:], &request)
			if err != nil || r.ProtoMajor != 2 || r.URL.Path != grpcMethod ||
				int(binary.BigEndian.Uint32(raw[1:])) != len(raw)-5 || len(request.ResourceSpans) != 1 {
				t.Errorf("%s %s: %v in %q", r.Proto, r.URL, err, raw)
			}
			w.Header().Set(http.TrailerPrefix+"Grpc-Status", status)
			_, _ = w.Write(make([]byte, 5))
		}))
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
		t.Cleanup(server.Close)
		err := drive(t, server.URL)[0]
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("status %s: %v", status, err)
		}
	}
}
