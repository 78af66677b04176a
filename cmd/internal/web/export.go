package web

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Limits of a page in one file. Past them, the page says what it lacks.
const (
	// exportBytes bounds what is stored besides the timeline, and exportText one file or diff.
	exportBytes = 12 << 20
	exportText  = 256 << 10
	// Each diff reads the whole journal, so exportReads bounds diffs times records.
	exportReads = 200_000
)

// store collects the answers that the server would give.
type store struct {
	answers map[string]json.RawMessage
	size    int
}

// put stores an answer under the key that the page's `request` looks for.
func (s *store) put(key string, answer func() (any, error)) {
	if s.answers[key] != nil || s.size > exportBytes {
		return
	}
	value, err := answer()
	raw, encodeErr := json.Marshal(value)
	if err = cmp.Or(err, encodeErr); err != nil {
		raw, _ = json.Marshal(refusal{err.Error()})
	}
	s.answers[key], s.size = raw, s.size+len(raw)
}

// WriteRun writes a run as one page that needs no server. Ref is as for history.Find.
func WriteRun(w io.Writer, p *loop.Project, ref string) error {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return err
	}
	f := follow(p, dir)
	v := f.view(0)
	s, base := &store{answers: map[string]json.RawMessage{}}, "runs/"+f.id
	s.put(base, func() (any, error) { return v, nil })
	s.size = 0
	diffs := max(exportReads/max(v.Rev, 1), 2)
	for _, n := range byInterest(v) {
		if s.size > exportBytes {
			break
		}
		detail, err := f.row(n.Address)
		if err != nil {
			return err
		}
		s.put(base+"/row "+n.Address, func() (any, error) { return detail, nil })
		if address := cmp.Or(n.DiffOf, n.Address); (n.Wrote || n.DiffOf != "") && !v.Legacy && diffs > 0 {
			diffs--
			s.put(base+"/diff "+address, func() (any, error) { return f.diff(address, "", exportText) })
		}
		if n.Index == 0 {
			s.putArtifacts(base, f, v)
		}
		for _, g := range v.Gates {
			if g.Address == n.Address && g.DiffOf != "" && diffs > 0 {
				diffs--
				s.put(base+"/diff "+g.DiffOf, func() (any, error) { return f.diff(g.DiffOf, "", exportText) })
			}
		}
		s.putFiles(base, f, detail)
	}
	return writePage(w, f.id+" · vernier", boot{Home: base, Stored: s.answers})
}

// putArtifacts leaves half of the room to the rows.
func (s *store) putArtifacts(base string, f *followed, v *runView) {
	var names []string
	for _, g := range v.Gates {
		if g.Edit != "" {
			names = append(names, g.Edit)
		}
	}
	for _, a := range v.Artifacts {
		names = append(names, a.Name)
	}
	for _, name := range names {
		if s.size > exportBytes/2 {
			return
		}
		s.put(base+"/artifact "+name, func() (any, error) {
			shown, _, err := f.artifact(name, exportText)
			return shown, err
		})
	}
}

func (s *store) putFiles(base string, f *followed, detail *rowView) {
	dir, names := f.dir, detail.skillFiles()
	for _, e := range detail.Files {
		switch {
		case e.Problem != "", e.Role == stored.RoleLog, e.Role == stored.RoleFinal && !detail.printed(e):
			// The page shows the last two only as downloads.
		case e.Role == "patch":
			s.put(base+"/patch "+e.Name, func() (any, error) { return f.savedPatch(e.Name, "", exportText) })
			names = append(names, e.Name)
		case e.Role == stored.RoleEvents:
			first, err := readTranscript(dir, e.Name, 0)
			s.put(base+"/transcript "+e.Name+" 0", func() (any, error) { return first, err })
			if err == nil && first.More {
				s.put(base+"/transcript "+e.Name+" end", func() (any, error) {
					return readTranscript(dir, e.Name, -min(exportText, first.Size-first.Next))
				})
			}
		default:
			names = append(names, e.Name)
		}
	}
	for _, name := range names {
		s.put(base+"/file "+name, func() (any, error) { return f.excerpt(name, exportText) })
	}
}

// byInterest orders rows as a reader needs them: the run, what stopped it, other failures, the rest; the newest first.
func byInterest(v *runView) []row {
	rank := func(n row) int {
		switch {
		case n.Index == 0:
			return 0
		case n.Status == history.NeedsHuman, v.Cause != nil && v.Cause.Address == n.Address:
			return 1
		case n.Status == history.Failed:
			return 2
		}
		return 3
	}
	return slices.SortedFunc(slices.Values(v.Rows), func(a, b row) int {
		return cmp.Or(rank(a)-rank(b), b.Index-a.Index)
	})
}
