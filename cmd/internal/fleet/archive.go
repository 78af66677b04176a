package fleet

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/internal/runfolder"
)

// An entry with paxOffset adds to a file that has that size, and one with paxRemoved deletes.
const (
	paxOffset  = "VERNIER.offset"
	paxRemoved = "VERNIER.removed"
)

// A stamp tells that a file has changed, without reading it.
type stamp struct {
	mode        fs.FileMode
	size, mtime int64
	inode       uint64
}

// A storedFile is one that the layers have. sum is that of its content, if known.
type storedFile struct {
	stamp
	sum [sha256.Size]byte
}

type file struct {
	name, path string
	stamp
	// sameAs names the file of an earlier layer that it is a hard link to.
	sameAs string
}

// appendOnly reports whether the engine only ever adds to a file.
func appendOnly(name string) bool {
	return name == partRun+"/"+runfolder.JournalName || name == runCheckpoints+"/"+runfolder.ObjectsName
}

// mayLink reports whether a link of that name is stored. Nothing that shows a run reads through one of these.
func mayLink(name string) bool {
	return strings.HasPrefix(name, partRun+"/"+runfolder.SavedName+"/") && !strings.HasSuffix(name, ".patch") ||
		strings.HasPrefix(name, partGit+"/hooks/")
}

// list adds what dir holds to files, each folder before its content.
func list(files []file, prefix, dir string, include func(name string) bool) ([]file, error) {
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if isGone(err) || err == nil && path == dir {
			return nil
		} else if err != nil {
			return err
		}
		inner := path[len(dir)+1:]
		f := file{name: prefix + "/" + inner, path: path, stamp: stamp{mode: info.Mode()}}
		switch wanted := include(inner); {
		case !wanted && info.IsDir():
			return fs.SkipDir
		case wanted && info.IsDir():
			files = append(files, f)
		case wanted && (f.mode.IsRegular() || f.mode&fs.ModeSymlink != 0 && mayLink(f.name)):
			f.size, f.mtime, f.inode = info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino
			files = append(files, f)
		}
		return nil
	})
	return files, err
}

// isGone reports whether a step has removed a file, or made it unreadable.
func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)
}

// archive writes how files differ from what the layers hold, and returns what they hold then.
// The same files give the same bytes.
func archive(w io.Writer, files []file, before map[string]storedFile) (map[string]storedFile, error) {
	zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
	out := tar.NewWriter(zip)
	after := make(map[string]storedFile, len(files))
	for _, f := range files {
		after[f.name] = storedFile{stamp: f.stamp}
	}
	var removed []string
	for name := range before {
		if _, still := after[name]; !still {
			removed = append(removed, name)
		}
	}
	slices.Sort(removed)
	for _, name := range slices.Backward(removed) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, PAXRecords: map[string]string{paxRemoved: "1"}}
		if err := out.WriteHeader(header); err != nil {
			return nil, err
		}
	}
	for _, f := range files {
		was, known := before[f.name]
		if known && was.stamp == f.stamp {
			after[f.name] = was
			continue
		}
		now, err := addFile(out, f, was)
		switch {
		case isGone(err) && known:
			after[f.name] = was
		case isGone(err):
			delete(after, f.name)
		case err != nil:
			return nil, fmt.Errorf("cannot store %s: %w", f.path, err)
		default:
			after[f.name] = now
		}
	}
	return after, cmp.Or(out.Close(), zip.Close())
}

func addFile(out *tar.Writer, f file, was storedFile) (now storedFile, err error) {
	now.stamp = f.stamp
	h := &tar.Header{Typeflag: tar.TypeDir, Name: f.name, Mode: int64(f.mode.Perm())}
	if f.mode&fs.ModeSymlink != 0 {
		h.Typeflag = tar.TypeSymlink
		if h.Linkname, err = os.Readlink(f.path); err != nil {
			return now, err
		}
	}
	if f.sameAs != "" {
		h.Typeflag, h.Linkname = tar.TypeLink, f.sameAs
	}
	if !f.mode.IsRegular() || f.sameAs != "" {
		return now, out.WriteHeader(h)
	}
	content, err := os.Open(f.path)
	if err != nil {
		return now, err
	}
	defer content.Close()
	var offset int64
	sum := sha256.New()
	if grown := was.mode == f.mode && was.size <= f.size; grown && appendOnly(f.name) {
		offset = was.size
	} else if grown {
		// The log of an attempt that runs beside others grows across layers.
		if _, err := io.CopyN(sum, content, was.size); err == nil && [sha256.Size]byte(sum.Sum(nil)) == was.sum {
			offset = was.size
		} else {
			sum.Reset()
		}
	}
	h.Typeflag, h.Size = tar.TypeReg, f.size-offset
	if offset > 0 {
		h.PAXRecords = map[string]string{paxOffset: strconv.FormatInt(offset, 10)}
	}
	if err := out.WriteHeader(h); err != nil {
		return now, err
	}
	if _, err := io.CopyN(io.MultiWriter(out, sum), io.NewSectionReader(content, offset, h.Size), h.Size); err != nil {
		return now, err
	}
	now.sum = [sha256.Size]byte(sum.Sum(nil))
	return now, nil
}

// extract applies an archive to the folders of its parts. No name and no link leads out of its part's folder.
func extract(r io.Reader, folders map[string]string, want func(name string) bool) error {
	zip, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("the stored run is damaged: %w", err)
	}
	roots := map[string]*os.Root{}
	defer func() {
		for _, root := range roots {
			_ = root.Close()
		}
	}()
	for in := tar.NewReader(zip); ; {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("the stored run is damaged: %w", err)
		}
		part, inner, _ := strings.Cut(h.Name, "/")
		if folders[part] == "" || !filepath.IsLocal(inner) || inner == "." || path.Clean(inner) != inner ||
			h.Typeflag == tar.TypeSymlink && !mayLink(h.Name) {
			return fmt.Errorf("the stored run is damaged: %.200q is no file of a run", h.Name)
		}
		if !want(h.Name) {
			continue
		}
		if roots[part] == nil {
			if err := os.MkdirAll(folders[part], 0o700); err != nil {
				return err
			}
			root, err := os.OpenRoot(folders[part])
			if err != nil {
				return err
			}
			roots[part] = root
		}
		switch {
		case isBelowLink(roots[part], part, inner):
			// Nothing has such a name, so there is nothing to remove.
			if h.PAXRecords[paxRemoved] == "" {
				err = errors.New("it leads through a symbolic link")
			}
		case h.Typeflag == tar.TypeLink:
			err = extractLink(folders, h)
		default:
			err = extractFile(roots[part], inner, h, in)
		}
		if err != nil {
			return fmt.Errorf("cannot unpack %.200q of the stored run: %w", h.Name, err)
		}
	}
}

// isBelowLink reports whether a folder in a name is a symbolic link. The entry could then end up anywhere in its part.
func isBelowLink(root *os.Root, part, name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if !mayLink(part + "/" + dir) {
			continue
		}
		if info, err := root.Lstat(dir); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return true
		}
	}
	return false
}

func extractFile(root *os.Root, name string, h *tar.Header, content io.Reader) error {
	if h.PAXRecords[paxRemoved] != "" {
		return root.RemoveAll(name)
	}
	mode, offset := fs.FileMode(h.Mode).Perm(), h.PAXRecords[paxOffset]
	info, err := root.Lstat(name)
	switch {
	case offset != "" && (err != nil || !info.Mode().IsRegular() || strconv.FormatInt(info.Size(), 10) != offset):
		return errors.New("it adds to a file that the layers before it lack")
	case offset != "":
		err = root.Chmod(name, 0o600)
	case err == nil && info.IsDir() && h.Typeflag == tar.TypeDir:
		return nil
	case err == nil:
		err = root.RemoveAll(name)
	default:
		err = root.MkdirAll(path.Dir(name), 0o700)
	}
	switch {
	case err != nil:
		return err
	case h.Typeflag == tar.TypeDir:
		return root.Mkdir(name, mode|0o700)
	case h.Typeflag == tar.TypeSymlink:
		return root.Symlink(h.Linkname, name)
	case h.Typeflag != tar.TypeReg:
		return errors.New("it is no file, folder or link")
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(mode), f.Close())
}
