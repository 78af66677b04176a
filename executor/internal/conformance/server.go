// Package conformance runs the real agent programs against a scripted model server, and holds the one suite
// that every adapter passes. Package executortest offers a part of it to other modules.
//
// No model is involved: the server answers as its [Script] says, and the tests
// judge by the requests that it receives and by what is on the disk.
package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The usage that the server reports for every reply. The input includes the cached part.
const (
	InputTokens  = 1000
	CachedTokens = 400
	OutputTokens = 50
)

// Request is one call that a program made to its model.
type Request struct {
	// Program is the program that made it, such as "claude".
	Program string
	// Body is the JSON as it was sent, and Text all the strings in it, decoded.
	Body, Text string
	// Tools are the names of the tools on offer.
	Tools []string
	// Results are the results of the conversation's tool calls so far, in order.
	Results []string

	authorization string
}

// A Script plays the model. It may be called concurrently.
type Script func(Request) Reply

// Replies is a script that gives each conversation these replies in order,
// going by the number of tool results in it. The last one repeats.
func Replies(replies ...Reply) Script {
	return func(r Request) Reply { return replies[min(len(r.Results), len(replies)-1)] }
}

// Server speaks the Anthropic Messages, OpenAI Responses, OpenAI Chat
// Completions and Gemini APIs on loopback, under /<program>/.
type Server struct {
	URL string

	script   Script
	http     *httptest.Server
	closing  chan struct{}
	close    sync.Once
	mu       sync.Mutex
	requests []Request
}

// NewServer starts a server that ends with the test.
func NewServer(t testing.TB, script Script) *Server {
	s := &Server{script: script, closing: make(chan struct{})}
	s.http = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.http.URL
	t.Cleanup(s.Close)
	return s
}

// Close stops the server, so that connections to it are refused.
func (s *Server) Close() {
	s.close.Do(func() {
		close(s.closing)
		s.http.Close()
	})
}

// Requests returns the model calls so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Saw reports whether text was in any request.
func (s *Server) Saw(text string) bool {
	return slices.ContainsFunc(s.Requests(), func(r Request) bool { return strings.Contains(r.Text, text) })
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	raw, err := io.ReadAll(r.Body)
	var body object
	api, known := apiAt(r.URL.Path)
	if err != nil || !known || json.Unmarshal(raw, &body) != nil {
		http.NotFound(w, r)
		return
	}
	request := Request{Program: strings.Split(r.URL.Path, "/")[1], Body: string(raw), Text: allText(body)}
	request.authorization = r.Header.Get("Authorization")
	request.Tools, request.Results = api.read(body)
	s.mu.Lock()
	s.requests = append(s.requests, request)
	serial := len(s.requests)
	s.mu.Unlock()

	reply := s.script(request)
	if reply.resolve != nil {
		words := reply.Text
		reply = reply.resolve(request)
		reply.Text = words + reply.Text
	}
	switch {
	case reply.Hang:
		select {
		case <-r.Context().Done():
		case <-s.closing:
		}
	case !reply.ResetAt.IsZero():
		refuseAtLimit(w, request.Program, reply.ResetAt)
	case reply.Status != 0:
		refuse(w, reply)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		api.write(stream{w}, reply, fmt.Sprint(serial), body)
	}
}

// refuse writes an error in a shape that the clients of all four APIs understand.
func refuse(w http.ResponseWriter, reply Reply) {
	kind, status := "api_error", "UNAVAILABLE"
	switch reply.Status {
	case http.StatusBadRequest:
		kind, status = "invalid_request_error", "INVALID_ARGUMENT"
	case http.StatusUnauthorized:
		kind, status = "authentication_error", "UNAUTHENTICATED"
	case http.StatusNotFound:
		kind, status = "not_found_error", "NOT_FOUND"
	case http.StatusTooManyRequests:
		kind, status = "rate_limit_error", "RESOURCE_EXHAUSTED"
	}
	if reply.Text == "" {
		reply.Text = "scripted refusal: " + http.StatusText(reply.Status)
	}
	if reply.RetryAfter > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(int(reply.RetryAfter.Seconds())))
	}
	writeError(w, reply.Status, object{"type": kind, "code": reply.Status, "status": status, "message": reply.Text})
}

// refuseAtLimit names the end of a usage limit in each way that a vendor has: Anthropic's headers,
// OpenAI's fields, Google's words, and Retry-After.
func refuseAtLimit(w http.ResponseWriter, program string, reset time.Time) {
	code := any(http.StatusTooManyRequests)
	if program == "codex" {
		// It cannot read an error whose code is a number.
		code = nil
	}
	left := time.Until(reset).Round(time.Second)
	for name, value := range map[string]any{
		"Retry-After":                                      int(left.Seconds()),
		"Anthropic-Ratelimit-Unified-Status":               "rejected",
		"Anthropic-Ratelimit-Unified-Reset":                reset.Unix(),
		"Anthropic-Ratelimit-Unified-Representative-Claim": "five_hour",
		"Anthropic-Ratelimit-Unified-Overage-Status":       "rejected",
	} {
		w.Header().Set(name, fmt.Sprint(value))
	}
	writeError(w, http.StatusTooManyRequests, object{
		"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset.Unix(),
		"code": code, "status": "RESOURCE_EXHAUSTED",
		"message": fmt.Sprintf("The usage limit has been reached. Your quota will reset after %s.", left),
		"details": []any{object{
			"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": fmt.Sprintf("%.0fs", left.Seconds()),
		}},
	})
}

func writeError(w http.ResponseWriter, status int, fields object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, encode(object{"type": "error", "error": fields}))
}
