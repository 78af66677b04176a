package report

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// writeArtifacts lists the run's artifacts, each with its size and who last wrote it.
func (run *Run) writeArtifacts(p page) {
	const most = 50
	all := run.Timeline.Artifacts(run.Dir)
	if len(all) == 0 || run.Step != "" {
		return
	}
	folder := runfolder.Folder(run.Dir).Artifacts()
	fmt.Fprintf(p.w, "\n%s in %s\n", view.Bold.Paint(p.color, "Artifacts"), view.Line(folder))
	for _, a := range all[:min(len(all), most)] {
		line := view.Styled{}.Add(view.Plain, "  "+view.Line(a.Name))
		line = line.Item(view.Dim, source.Size(a.Size)).Item(view.Dim, "by "+view.Line(cmp.Or(a.By, "hand")))
		fmt.Fprintln(p.w, line.Paint(p.color))
	}
	if len(all) > most {
		fmt.Fprintf(p.w, "  and %d more\n", len(all)-most)
	}
}

// writeArtifactEffects says what an attempt did to artifacts.
func writeArtifactEffects(p page, e *journal.Effects) {
	var names []string
	for _, a := range e.Artifacts {
		if a.Kind == stored.ArtifactDeleted {
			a.Name += " (deleted)"
		}
		names = append(names, a.Name)
	}
	p.field("artifact", view.Plain, view.Line(view.Some(names, 10)))
	if len(e.UnexpectedArtifacts) > 0 {
		p.field("scope", view.Red, "outside its `artifacts`: "+view.Line(view.Some(e.UnexpectedArtifacts, 10)))
	}
}

// writeResultArtifacts names what a finished run has left in its folder.
func writeResultArtifacts(w io.Writer, color bool, r *loop.Result) {
	if len(r.Artifacts) == 0 || !r.Status.Finished() {
		return
	}
	var names []string
	for _, a := range r.Artifacts {
		names = append(names, a.Name)
	}
	text := view.Some(names, 5)
	if r.Repository == nil {
		text += " in " + artifactsOf(r)
	}
	fmt.Fprintf(w, "\n%s %s\n", view.Dim.Paint(color, "Artifacts:"), view.Line(text))
}

func artifactsOf(r *loop.Result) string { return runfolder.Folder(filepath.Dir(r.Journal)).Artifacts() }

// editText says which file a question lets the person change.
func editText(r *loop.Result, g loop.Gate) string {
	switch {
	case g.Edit == "":
		return ""
	case r.Repository != nil:
		return "You may change " + view.Line(g.Edit) + " first.\n"
	}
	return "You may change this first: " + view.Line(filepath.Join(artifactsOf(r), g.Edit)) + "\n"
}
