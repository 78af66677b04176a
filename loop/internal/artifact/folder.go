package artifact

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/artifactname"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/scan"
)

// Folder is a run's folder of artifacts. It is for one goroutine at a time.
type Folder struct {
	dir     string
	store   *checkpoint.Store
	scanner *scan.Scanner
}

// Open returns the artifacts of a run whose checkpoints are in store. It reads and writes nothing yet.
func Open(run runfolder.Folder, store *checkpoint.Store) *Folder {
	dir := filepath.Join(disk.RealPath(run.Path()), runfolder.ArtifactsName)
	return &Folder{dir: dir, store: store, scanner: scan.New(store, dir, nil, "")}
}

// Scan returns what the folder holds now. Its content is durable in the store on return.
func (f *Folder) Scan() (Set, error) {
	// A step may have removed the folder. It may have removed the run's too, which must not come back empty.
	if err := os.Mkdir(f.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if err := f.store.Refresh(); err != nil {
		return nil, err
	}
	listing, err := f.scanner.ScanAll()
	if err != nil {
		return nil, err
	}
	files, err := f.store.Compare("", listing)
	if err != nil {
		return nil, err
	}
	found := make(Set, len(files))
	for _, file := range files {
		if !artifactname.Watched(file.Path) {
			continue
		}
		a := journal.Artifact{Name: checkpoint.NameAsText(file.Path), Kind: kindOf(file.To)}
		if file.To.HasContent() {
			a.Sum, a.Size = file.To.ID.String(), f.store.Size(file.To.ID)
		}
		found[a.Name] = a
	}
	return found, f.store.Commit()
}

func kindOf(v checkpoint.Version) string {
	switch {
	case v.IsFile() && v.Mode&0o100 != 0:
		return stored.ArtifactExecutable
	case v.IsFile():
		return stored.ArtifactFile
	case v.HasContent():
		return stored.ArtifactLink
	}
	return stored.ArtifactOther
}

// Prepare makes the folders in which names lie, and returns them. It leaves out one that a file or a link is in the
// way of. The step then fails to leave that artifact.
func (f *Folder) Prepare(names []string) (folders []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, name := range names {
		switch err := root.MkdirAll(path.Dir(name), 0o777); {
		case err == nil:
			folders = append(folders, filepath.Join(f.dir, path.Dir(name)))
		case disk.MachineFault(err):
			return nil, err
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders), nil
}

// Restore gives artifacts the versions in want. What it finds in their place moves to saveDir.
// It may be repeated after a crash.
func (f *Folder) Restore(want []journal.Artifact, saveDir string) error {
	if len(want) == 0 {
		return nil
	}
	now, err := f.Scan()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	want = slices.DeleteFunc(slices.Clone(want), func(a journal.Artifact) bool { return now.Get(a.Name) == a })
	// All are cleared first, as a file may have taken the place of another's folder.
	for _, a := range want {
		if _, found := now[a.Name]; !found {
			continue
		}
		if err := f.save(checkpoint.NameAsBytes(a.Name), saveDir); err != nil {
			return fmt.Errorf("cannot save the artifact %s: %w", a.Name, err)
		}
	}
	for _, a := range want {
		if err := f.create(root, a); err != nil {
			return fmt.Errorf("cannot restore the artifact %s: %w", a.Name, err)
		}
	}
	return nil
}

// save moves an artifact to saveDir. What was saved before stays, so a name that is taken goes to a further folder.
func (f *Folder) save(name, saveDir string) error {
	target := filepath.Join(saveDir, runfolder.SavedArtifactsName, name)
	for n := 2; ; n++ {
		if _, err := os.Lstat(target); errors.Is(err, fs.ErrNotExist) {
			break
		} else if disk.MachineFault(err) || errors.Is(err, fs.ErrPermission) {
			return err
		}
		target = filepath.Join(saveDir, fmt.Sprint(runfolder.SavedArtifactsName, ".", n), name)
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	// Its folder stays even if that is now empty, as another branch may be about to write there.
	return os.Rename(filepath.Join(f.dir, name), target)
}

// create writes a version where no artifact is. Its name may come from another machine's journal.
func (f *Folder) create(root *os.Root, a journal.Artifact) error {
	if a.Sum == "" {
		return nil
	}
	name := checkpoint.NameAsBytes(a.Name)
	if !filepath.IsLocal(name) {
		return errors.New("that is no name in the folder of artifacts")
	}
	if err := root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if err := removeEmpty(root, name); err != nil {
		return err
	}
	content, err := Content(f.store, a)
	if err != nil {
		return err
	}
	if a.Kind == stored.ArtifactLink {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return root.Symlink(string(target), name)
	}
	return disk.Write(filepath.Join(f.dir, name), Mode(a).Perm(), func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// removeEmpty removes a folder that holds only folders. It fails on one that holds a file.
func removeEmpty(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is in the way; move it out of the folder of artifacts", name)
	}
	inside, err := fs.ReadDir(root.FS(), name)
	if err != nil {
		return err
	}
	for _, entry := range inside {
		if err := removeEmpty(root, path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return root.Remove(name)
}

// Mode returns the mode that a version is made with, before the umask. It is 0 for one that has no content.
func Mode(a journal.Artifact) fs.FileMode {
	switch a.Kind {
	case stored.ArtifactFile:
		return 0o666
	case stored.ArtifactExecutable:
		return 0o777
	case stored.ArtifactLink:
		return fs.ModeSymlink
	}
	return 0
}

// Content reads a version's content, or its link's target, from the store.
func Content(store *checkpoint.Store, a journal.Artifact) (io.Reader, error) {
	id := checkpoint.ParseSum(a.Sum)
	if err := store.Refresh(); err != nil {
		return nil, err
	}
	if !store.Has(id) {
		return nil, fmt.Errorf("the run's checkpoints lack its content, %s: they were deleted or are damaged", a.Sum)
	}
	return store.Blobs("").Open(id)
}
