package web

import (
	"io"
	"mime"
	"net/http"
	"path"
	"time"

	"github.com/vernier-loops/vernier/internal/transcript"
	"github.com/vernier-loops/vernier/loop/history"
)

// maxText bounds a file or a diff in the page. A download has all of a file.
const maxText = 1 << 20

func (s *Server) addRunRoutes(mux *http.ServeMux) {
	mux.Handle("GET /api/needs", endpoint(s.countNeeds))
	mux.Handle("GET /api/runs", endpoint(s.listRuns))
	mux.Handle("GET /api/runs/{run}", s.ofRun(s.showRun))
	mux.Handle("GET /api/runs/{run}/row", s.ofRun(showRow))
	mux.Handle("GET /api/runs/{run}/diff", s.ofRun(showDiff))
	mux.Handle("GET /api/runs/{run}/file", s.ofRun(showFile))
	mux.Handle("GET /api/runs/{run}/transcript", s.ofRun(showTranscript))
	mux.HandleFunc("GET /api/runs/{run}/download", s.download)
	mux.Handle("GET /api/runs/{run}/output", s.ofRun(showOutput))
	mux.Handle("GET /api/runs/{run}/patch", s.ofRun(showPatch))
	mux.Handle("GET /api/runs/{run}/artifact", s.ofRun(showArtifact))
	mux.Handle("GET /api/runs/{run}/redo", s.ofRun(s.planRedo))
	mux.Handle("GET /api/loops", endpoint(s.listLoops))
	mux.Handle("POST /api/markdown", endpoint(showMarkdown))
	mux.Handle("POST /api/runs", endpoint(s.startRun))
	mux.Handle("POST /api/runs/{run}/resume", s.ofRun(s.resume))
	mux.Handle("POST /api/runs/{run}/cancel", s.ofRun(s.cancel))
	mux.Handle("POST /api/runs/{run}/tell", s.ofRun(s.tell))
	mux.Handle("POST /api/runs/{run}/redo", s.ofRun(s.redo))
	mux.Handle("POST /api/runs/{run}/artifact", s.ofRun(saveArtifact))
}

func (s *Server) showRun(f *followed, r *http.Request) (any, error) {
	f.handingOn.RLock()
	defer f.handingOn.RUnlock()
	v := f.view(number(r, "since"))
	v.Drive = s.drives.newsOf(f.id)
	return v, nil
}

func showRow(f *followed, r *http.Request) (any, error) { return f.row(r.URL.Query().Get("address")) }

func showDiff(f *followed, r *http.Request) (any, error) {
	return f.diff(r.URL.Query().Get("address"), r.URL.Query().Get("file"), maxText)
}

func showPatch(f *followed, r *http.Request) (any, error) {
	return f.savedPatch(r.URL.Query().Get("name"), r.URL.Query().Get("file"), maxText)
}

func showOutput(f *followed, r *http.Request) (any, error) {
	return readOutput(f.dir, r.URL.Query().Get("name"), int64(number(r, "from")))
}

func showFile(f *followed, r *http.Request) (any, error) {
	return f.excerpt(r.URL.Query().Get("name"), maxText)
}

func showTranscript(f *followed, r *http.Request) (any, error) {
	from := int64(number(r, "from"))
	if r.URL.Query().Get("from") == "end" {
		from = -transcript.PageText
	}
	return readTranscript(f.dir, r.URL.Query().Get("name"), from)
}

// download gives a whole file, as bytes that no browser will render.
func (s *Server) download(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Query().Get("name")
	dir, err := history.Find(s.project.Root(), r.PathValue("run"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	file, size, err := openInRun(dir, name)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)})
	w.Header().Set("Content-Disposition", disposition)
	http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(file, 0, size))
}
