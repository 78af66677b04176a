// Package web shows runs, skills and evals in a browser: from a server on
// loopback, or as a page in one file. Both are the same page, whose scripts and
// styles are the files in assets/, joined as they are.
package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Options shape a Server. Only Config is required.
type Options struct {
	// Config is the project's as the server begins.
	Config *config.Config
	// Port is on loopback. Zero takes a free one.
	Port int
	// Reload, if set, reads the config again, so that an executor or a skill that was just mended counts.
	Reload func() (*config.Config, error)
	// Detach starts a command of vernier that outlives the server. The default is app.DetachQuietly.
	Detach func(context.Context, app.Command) (runID string, err error)
	// Notify, if set, is told when the server takes up a run and how it leaves it.
	Notify func(message string)
}

// workingConfig returns today's config or, if that has just been broken, the one that the server began with.
func (o Options) workingConfig() *config.Config {
	if c, err := o.Reload(); err == nil {
		return c
	}
	return o.Config
}

// Server serves the page to whoever has its URL, and drives the runs that are answered there.
type Server struct {
	options Options
	// project is as the server began. It serves what needs only the place of the runs.
	project  *loop.Project
	listener net.Listener
	token    string
	drives   *drives
	search   *search

	mu sync.Mutex
	// recent holds the runs last looked at, the latest first.
	recent []*followed
}

// Listen takes the port. The caller must then Serve, and at last Close.
func Listen(o Options) (*Server, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(o.Port)))
	if err != nil {
		return nil, err
	}
	if o.Reload == nil {
		o.Reload = func() (*config.Config, error) { return o.Config, nil }
	}
	if o.Notify == nil {
		o.Notify = func(string) {}
	}
	if o.Detach == nil {
		o.Detach = app.DetachQuietly
	}
	finder := &search{root: runfolder.Root(o.Config.Project.Root()), inputs: map[string]string{}}
	return &Server{
		options: o, project: o.Config.Project, listener: listener, token: rand.Text(),
		drives: newDrives(o), search: finder,
	}, nil
}

// URL is the page's address, with the token that every request needs.
func (s *Server) URL() string { return fmt.Sprintf("http://%s/?token=%s", s.listener.Addr(), s.token) }

// Serve answers requests until ctx ends. Runs that it drives go on until Close.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.guard(s.routes()),
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Driving returns the ids of the runs that the server is driving.
func (s *Server) Driving() []string { return s.drives.active() }

// Close lets go of those runs, and each can be resumed. It starts no more
// attempts and waits for the running ones, as they are paid for. Once ctx
// ends it interrupts them instead.
func (s *Server) Close(ctx context.Context) { s.drives.close(ctx) }

// guard refuses what does not come from the page itself. The token is no
// cookie, as a cookie would also go to every other server on this machine.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		// Any port will do, so that one may be forwarded. A foreign name is what DNS rebinding needs.
		host, origin := (&url.URL{Host: r.Host}).Hostname(), r.Header.Get("Origin")
		switch {
		case host != "127.0.0.1" && host != "localhost" && host != "::1":
			http.Error(w, "vernier ui answers only to 127.0.0.1 and localhost.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "vernier ui answers only its own page.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("token")), []byte(s.token)) != 1:
			http.Error(w, "The token is missing, or is from an earlier start. Open the URL that `vernier ui` printed.",
				http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", bundled().policy+"; connect-src 'self'; frame-ancestors 'none'")
		// It fails only when the browser has gone.
		_ = writePage(w, "vernier", boot{Project: filepath.Base(s.project.Dir)})
	})
	s.addRunRoutes(mux)
	s.addSkillRoutes(mux)
	s.addEvalRoutes(mux)
	return mux
}

// statusError is an error with its HTTP status.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func notFound(err error) error   { return statusError{err, http.StatusNotFound} }
func badRequest(err error) error { return statusError{err, http.StatusBadRequest} }
func conflict(err error) error   { return statusError{err, http.StatusConflict} }

type refusal struct {
	Error string `json:"refused"`
}

// endpoint answers in JSON.
type endpoint func(*http.Request) (any, error)

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	answer, err := e(r)
	if err != nil {
		status := http.StatusInternalServerError
		if known, ok := errors.AsType[statusError](err); ok {
			status = known.status
		} else if errors.Is(err, fs.ErrNotExist) {
			status = http.StatusNotFound
		}
		w.WriteHeader(status)
		answer = refusal{err.Error()}
	}
	// It fails only when the browser has gone.
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Server) ofRun(answer func(*followed, *http.Request) (any, error)) endpoint {
	return func(r *http.Request) (any, error) {
		f, err := s.follow(r.PathValue("run"))
		if err != nil {
			return nil, err
		}
		return answer(f, r)
	}
}

// maxFollowed bounds the runs whose records stay in memory.
const maxFollowed = 6

func (s *Server) follow(ref string) (*followed, error) {
	dir, err := history.Find(s.project.Root(), ref)
	if err != nil {
		return nil, notFound(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var f *followed
	if i := slices.IndexFunc(s.recent, func(f *followed) bool { return f.dir == dir }); i >= 0 {
		f = s.recent[i]
		s.recent = slices.Delete(s.recent, i, i+1)
	} else {
		f = follow(s.project, dir)
	}
	s.recent = slices.Insert(s.recent[:min(len(s.recent), maxFollowed-1)], 0, f)
	return f, nil
}

// number reads a count from the query. Anything else is zero.
func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.URL.Query().Get(name))
	return max(n, 0)
}
