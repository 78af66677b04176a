package replay

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/journal"
)

// What stands in a recording for each thing that is particular to a machine or a run.
const (
	workdirMark = "<vernier:workdir>"
	projectMark = "<vernier:project>"
	runDirMark  = "<vernier:run.dir>"
	runIDMark   = "<vernier:run.id>"
	homeMark    = "<vernier:home>"
	variesMark  = "<vernier:varies>"
)

// places pairs marks with what they stand for in one run. A mark's first value is the one to reveal.
type places [][2]string

func placesOf(project, runDir string, meta *journal.Meta) (p places) {
	p.add(runDirMark, runDir)
	p.addWorkdir(meta.Workdir, meta)
	p.add(runIDMark, meta.RunID)
	if meta.Parent != nil {
		p.add(workdirMark, meta.Source)
		p.add(runDirMark, filepath.Join(filepath.Dir(runDir), meta.Parent.RunID))
		p.add(runIDMark, meta.Parent.RunID)
	}
	p.add(projectMark, project)
	p.add(homeMark, os.Getenv("HOME"))
	return p
}

func (p *places) addWorkdir(dir string, meta *journal.Meta) {
	// A pool's worker keeps the run's folder beside its tree.
	if p.add(workdirMark, dir); meta.Repository != nil && dir != "" {
		p.add(runDirMark, filepath.Join(filepath.Dir(dir), "runs", meta.RunID))
	}
}

func (p *places) add(mark, value string) {
	if value = strings.TrimRight(value, "/"); value == "" {
		return
	}
	*p = append(*p, [2]string{mark, value})
	if real, err := filepath.EvalSymlinks(value); err == nil && real != value && filepath.IsAbs(value) {
		*p = append(*p, [2]string{mark, real})
	}
}

func inName(c byte) bool {
	return c == '_' || c == '-' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// hide puts marks in the place of whole paths: with /root at home, src/root and /rooted stay.
func (p places) hide(s string) text {
	longest := slices.Clone(p)
	slices.SortStableFunc(longest, func(a, b [2]string) int { return cmp.Compare(len(b[1]), len(a[1])) })
	for _, place := range longest {
		mark, value := place[0], place[1]
		var b strings.Builder
		for {
			before, after, found := strings.Cut(s, value)
			if b.WriteString(before); !found {
				break
			}
			sofar := b.String()
			// In JSON, a path may follow an escape such as \n.
			joined := sofar != "" && (inName(sofar[len(sofar)-1]) || sofar[len(sofar)-1] == '.') &&
				(len(sofar) < 2 || sofar[len(sofar)-2] != '\\')
			if s = after; mark != runIDMark &&
				(joined && strings.Count(value, "/") < 2 || after != "" && inName(after[0])) {
				b.WriteString(value)
			} else {
				b.WriteString(mark)
			}
		}
		s = b.String()
	}
	return text(s)
}

func (p places) reveal(t text) string {
	var pairs []string
	for _, place := range p {
		pairs = append(pairs, place[0], place[1])
	}
	return strings.NewReplacer(pairs...).Replace(string(t))
}

var patterns = sync.OnceValue(func() (p struct{ varying, numbered, skill *regexp.Regexp }) {
	p.varying = regexp.MustCompile(strings.Join([]string{
		`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d\S*`, `\b\d\d:\d\d:\d\d(\.\d+)?\b`,
		`\b(\d+[hm])*\d+(\.\d+)? ?(ns|us|µs|ms|s|secs?|seconds?)\b`, `\bduration_ms:? [\d.]+`, `\(cached\)`,
		`\b0x[0-9a-f]{6,}\b`, `\B(/private)?/(tmp|var/folders)/[^\s:"']+`,
	}, "|"))
	// The numbers count attempts and records, which depend on outages and on which branch was quicker.
	p.numbered = regexp.MustCompile(`(` + runDirMark + `/(?:patches/|saved/)?|\bsaved/)(?:\d+-)+`)
	p.skill = regexp.MustCompile(`(?s)(<skill name="[^"]*" dir="[^"]*">\n).*?(</skill>)`)
	return p
})

// steadier makes prompts comparable. It knows the lines that commands have printed,
// and blanks the times and temporary paths in those alone, so an edit to a prompt's own text always shows.
type steadier struct {
	places
	lines map[string]string
}

func (s *steadier) printed(output string) {
	for line := range strings.Lines(string(s.hide(output))) {
		line = strings.TrimSpace(line)
		if steady := patterns().varying.ReplaceAllString(line, variesMark); steady != line {
			s.lines[line] = steady
		}
	}
}

func (s *steadier) prompt(raw string) text {
	// A skill's digest stands for its body.
	prompt := string(s.hide(patterns().skill.ReplaceAllString(raw, "$1$2")))
	var lines, pairs []string
	for line := range s.lines {
		lines = append(lines, line)
	}
	slices.SortFunc(lines, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	for _, line := range lines {
		pairs = append(pairs, line, s.lines[line])
	}
	return text(patterns().numbered.ReplaceAllString(strings.NewReplacer(pairs...).Replace(prompt), "${1}N-"))
}
