package trace

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
)

const grpcMethod = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

// transport carries requests to a collector.
type transport struct {
	endpoint string
	headers  map[string]string
	grpc     bool
	client   *http.Client
}

// setting reads a variable of the exporter, where the one for traces wins over the general one.
func setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// transportFromEnv returns nil if no collector is named.
func transportFromEnv() *transport {
	t := &transport{endpoint: setting("ENDPOINT"), headers: pairs(setting("HEADERS")), client: http.DefaultClient}
	switch {
	case t.endpoint == "":
		return nil
	case setting("PROTOCOL") == "grpc":
		// A call of gRPC is a POST over HTTP/2, which needs no library.
		var protocols http.Protocols
		protocols.SetHTTP2(true)
		protocols.SetUnencryptedHTTP2(true)
		t.grpc, t.client = true, &http.Client{Transport: &http.Transport{Protocols: &protocols}}
		if !strings.Contains(t.endpoint, "://") {
			scheme := "https://"
			if strings.EqualFold(setting("INSECURE"), "true") {
				scheme = "http://"
			}
			t.endpoint = scheme + t.endpoint
		}
		t.endpoint = strings.TrimRight(t.endpoint, "/") + grpcMethod
	case os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "":
		t.endpoint = strings.TrimRight(t.endpoint, "/") + "/v1/traces"
	}
	return t
}

func (t *transport) post(ctx context.Context, body message) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	contentType := "application/x-protobuf"
	if t.grpc {
		// A byte that says "not compressed", and the length, lead the message.
		body = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...)
		contentType = "application/grpc"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.endpoint, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	for name, value := range t.headers {
		request.Header.Set(name, value)
	}
	request.Header.Set("Content-Type", contentType)
	if t.grpc {
		request.Header.Set("TE", "trailers")
	}
	response, err := t.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	// Reading the answer keeps the connection for the next request, and brings the trailers.
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 1<<16))
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %s", response.Status)
	}
	status := cmp.Or(response.Trailer.Get("Grpc-Status"), response.Header.Get("Grpc-Status"))
	if t.grpc && status != "0" {
		return fmt.Errorf("it answered with gRPC status %q", status)
	}
	return nil
}

// withoutURL drops the endpoint from an error, as it may hold a key.
func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	return err
}
