package suite

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	copier "github.com/otiai10/copy"
	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/loop"
)

// An inputFile is a file or folder of an eval's tree. It is a copy of source, or else holds content.
type inputFile struct{ path, source, content string }

// withheld are the files of a skill that no trial's tree gets.
var withheld = []string{"SKILL.md", "evals/evals.json"}

// files reads a list of paths and objects, or a map from each path to its content.
func (r *skillReader) files(n *document.Node) (files []inputFile) {
	if n == nil {
		return nil
	}
	if n.Kind == yaml.MappingNode {
		for path, content := range document.Pairs(n) {
			files = append(files, inputFile{path: r.treePath(path), content: asText(content)})
		}
		return files
	}
	for _, item := range r.List(n, "files") {
		f := r.file(item)
		if name, _ := filepath.Rel(r.skillDir, f.source); slices.Contains(withheld, name) {
			r.warnf("a trial does not get the file %s, which would give the skill or the answers away", name)
			continue
		}
		files = append(files, f)
	}
	return files
}

func (r *skillReader) file(n *document.Node) inputFile {
	if n.Kind != yaml.MappingNode {
		return r.stored(n)
	}
	o := objectOf(n)
	path := o.take("dest", "destination", "target", "path", "name", "filename", "file")
	content, source := o.take("content", "contents", "text"), o.take("source", "src")
	o.skip(remarkKeys...)
	r.warnOfUnread(o, "a file")
	switch {
	case path != nil && content != nil:
		return inputFile{path: r.treePath(path), content: asText(content)}
	case path != nil && source != nil:
		return inputFile{path: r.treePath(path), source: r.stored(source).source}
	case path != nil:
		return r.stored(path)
	case source != nil:
		return r.stored(source)
	}
	r.Faultf(n, "a file needs a `path`").Hintf(`write a path, or {"path": "...", "content": "..."}`)
	return inputFile{}
}

// treePath reads where a file goes in the trial's tree.
func (r *skillReader) treePath(n *document.Node) string {
	path := filepath.Clean(r.text(n, "path"))
	if !filepath.IsLocal(path) || path == "." || slices.Contains(strings.Split(strings.ToLower(path), "/"), ".git") {
		r.Faultf(n, "the file %q would lie outside the trial's files", n.Value).
			Hintf("give a relative path with no `..` or `.git`")
	}
	return path
}

// stored finds a file of the skill. Its path starts at the skill, at its evals folder, or at a folder above the skill.
// In the trial's tree it has the path that the eval gives, so that the prompt can name it.
func (r *skillReader) stored(n *document.Node) inputFile {
	path := filepath.Clean(r.text(n, "files"))
	starts := []string{r.skillDir, filepath.Join(r.skillDir, "evals")}
	if filepath.IsLocal(path) {
		starts = append(starts, filepath.Join(r.skillDir, "evals", "files"))
	}
	for dir := r.skillDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		starts = append(starts, filepath.Dir(dir))
	}
	for _, start := range starts {
		source := filepath.Join(start, path)
		if _, err := os.Lstat(source); err != nil || !disk.Within(source, r.skillDir) || filepath.IsAbs(path) {
			continue
		}
		if !filepath.IsLocal(path) {
			path, _ = filepath.Rel(r.skillDir, source) // One is within the other.
		}
		return inputFile{path: path, source: source}
	}
	r.Faultf(n, "the file %q is not in the skill", n.Value).
		Hintf("a path is relative to %s, or to its evals folder", r.skillDir)
	return inputFile{}
}

// StoreTree stores a tree that holds the eval's files and nothing else.
func (e SkillEval) StoreTree(p *loop.Project, skillDir, into string) error {
	tree := filepath.Join(into, "files")
	if err := os.MkdirAll(tree, 0o700); err != nil {
		return err
	}
	for _, f := range e.files {
		if err := f.write(skillDir, tree); err != nil {
			return err
		}
	}
	_, err := p.OriginOf(tree, into, true)
	return err
}

func (f inputFile) write(skillDir, tree string) error {
	path := filepath.Join(tree, f.path)
	if f.source != "" {
		return copier.Copy(f.source, path, copier.Options{
			PermissionControl: copier.AddPermission(0o200),
			Skip: func(info fs.FileInfo, source, _ string) (bool, error) {
				name, err := filepath.Rel(skillDir, source)
				return name == ".git" || slices.Contains(withheld, name), err
			},
		})
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(f.content), 0o666)
}
