package replay

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
)

// What stands in a recording for each thing that is particular to a machine or a run.
const (
	workdirMark = "<vernier:workdir>"
	projectMark = "<vernier:project>"
	runDirMark  = "<vernier:run.dir>"
	runIDMark   = "<vernier:run.id>"
	baseMark    = "<vernier:run.base>"
	homeMark    = "<vernier:home>"
	variesMark  = "<vernier:varies>"
)

// mark is a name, and what it stands for in one run.
type mark struct{ name, value string }

// marks may give a name several values. Its first is the one to reveal.
type marks []mark

func marksOf(project, runDir string, meta *journal.Meta) (m marks) {
	m.add(runDirMark, runDir)
	if trees := meta.Location.Trees; trees != "" {
		// In a replay, the trees of branches lie in the run's folder.
		m.add(runDirMark, runfolder.Root(trees).Run(meta.RunID).Path())
	}
	m.addWorkdir(meta.Workdir, meta)
	m.add(runIDMark, meta.RunID)
	if meta.Parent != nil {
		m.add(workdirMark, meta.Source)
		m.add(runDirMark, filepath.Join(filepath.Dir(runDir), meta.Parent.RunID))
		m.add(runIDMark, meta.Parent.RunID)
	}
	m.add(projectMark, project)
	m.add(homeMark, os.Getenv("HOME"))
	return m
}

func (m *marks) addWorkdir(dir string, meta *journal.Meta) {
	m.add(workdirMark, dir)
	// A run with a repository ran on a pool's worker.
	if meta.Repository != nil && dir != "" {
		m.add(runDirMark, string(runfolder.WorkerRoot(dir).Run(meta.RunID)))
	}
}

func (m *marks) add(name, value string) {
	value = strings.TrimRight(value, "/")
	if value == "" {
		return
	}
	*m = append(*m, mark{name, value})
	if real, err := filepath.EvalSymlinks(value); err == nil && real != value && filepath.IsAbs(value) {
		*m = append(*m, mark{name, real})
	}
}

func inName(c byte) bool {
	return c == '_' || c == '-' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// hide puts marks in the place of their values, the longest value first.
func (m marks) hide(s string) text {
	longest := slices.Clone(m)
	slices.SortStableFunc(longest, func(a, b mark) int { return cmp.Compare(len(b.value), len(a.value)) })
	for _, one := range longest {
		s = one.hide(s)
	}
	return text(s)
}

func (m mark) hide(s string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, m.value)
		b.WriteString(before)
		switch {
		case !found:
			return b.String()
		case m.name == runIDMark || m.name == baseMark || m.isWholePath(b.String(), after):
			b.WriteString(m.name)
		default:
			b.WriteString(m.value)
		}
		s = after
	}
}

// isWholePath reports whether the value is a path of its own between two texts.
// With /root as the value, it is not in src/root nor in /rooted.
func (m mark) isWholePath(before, after string) bool {
	if after != "" && inName(after[0]) {
		return false
	}
	if before == "" || strings.Count(m.value, "/") > 1 {
		return true
	}
	last := len(before) - 1
	// In JSON, a path may follow an escape such as \n.
	escaped := last > 0 && before[last-1] == '\\'
	return escaped || !inName(before[last]) && before[last] != '.'
}

func (m marks) reveal(t text) string {
	var pairs []string
	for _, one := range m {
		pairs = append(pairs, one.name, one.value)
	}
	return strings.NewReplacer(pairs...).Replace(string(t))
}

var patterns = sync.OnceValue(func() (p struct{ varying, numbered, skill, branchSkills *regexp.Regexp }) {
	p.varying = regexp.MustCompile(strings.Join([]string{
		`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d\S*`, `\b\d\d:\d\d:\d\d(\.\d+)?\b`,
		`\b(\d+[hm])*\d+(\.\d+)? ?(ns|us|µs|ms|s|secs?|seconds?)\b`, `\bduration_ms:? [\d.]+`, `\(cached\)`,
		`\b0x[0-9a-f]{6,}\b`, `\B(/private)?/(tmp|var/folders)/[^\s:"']+`,
	}, "|"))
	// The numbers count attempts and records, which depend on outages and on which branch was quicker.
	p.numbered = regexp.MustCompile(`(` + runDirMark + `/(?:patches/|saved/)?|\bsaved/)(?:\d+-)+`)
	// Recordings of the first release name the one copy of a skill that all branches then shared.
	p.branchSkills = regexp.MustCompile(runfolder.BranchSkillsName + `/[0-9a-f]+/`)
	p.skill = regexp.MustCompile(`(?s)(<skill name="[^"]*" dir="[^"]*">\n).*?(</skill>)`)
	return p
})

// normalizer makes prompts comparable. It knows the lines that commands have printed,
// and blanks the times and temporary paths in those alone, so an edit to a prompt's own text always shows.
type normalizer struct {
	marks
	lines map[string]string
}

func (s *normalizer) printed(output string) {
	for line := range strings.Lines(string(s.hide(asInEvidence(output)))) {
		line = strings.TrimSpace(line)
		if normal := patterns().varying.ReplaceAllString(line, variesMark); normal != line {
			s.lines[line] = normal
		}
	}
}

func (s *normalizer) prompt(raw string) text {
	// A skill's digest stands for its body.
	prompt := string(s.hide(patterns().skill.ReplaceAllString(asInEvidence(raw), "$1$2")))
	prompt = patterns().branchSkills.ReplaceAllString(prompt, "")
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	var pairs []string
	for _, line := range slices.SortedFunc(maps.Keys(s.lines), longestFirst) {
		pairs = append(pairs, line, s.lines[line])
	}
	return text(patterns().numbered.ReplaceAllString(strings.NewReplacer(pairs...).Replace(prompt), "${1}N-"))
}
