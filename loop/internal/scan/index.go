package scan

import (
	"crypto/sha1"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// readIndex stores the index as a listing, which shares most shards with the files' own.
func (r *repository) readIndex(s *checkpoint.Store, top string) error {
	var reader git.Files // This runs beside the rest of a refresh.
	files, tree, ok := parseIndex(reader.Read(filepath.Join(r.own, "index")))
	if reader.Err != nil {
		return reader.Err
	}
	if !ok {
		out, err := r.git(top, "ls-files", "--stage", "-z")
		if err != nil {
			return err
		}
		files = parseStage(out)
	}
	files = slices.CompactFunc(files, func(a, b checkpoint.Entry) bool { return a.Name == b.Name })
	id, err := putPaths(s, new(WorkerPool), files)
	if tree != "" {
		s.NoteTree(tree, files)
	}
	r.rules.Tracked = checkpoint.Folder(id)
	return err
}

// parseIndex reads the usual form of git's index, as starting git costs more than
// a small tree's whole scan. It declines version 4, SHA-256, and split and sparse indexes.
// tree is git's id for exactly these files, if the index has one.
func parseIndex(text string) (files []checkpoint.Entry, tree checkpoint.Sum, ok bool) {
	const modeAt, idAt, flagsAt, nameAt, extended = 24, 40, 60, 62, 0x40
	if text == "" {
		return nil, "", true
	}
	end := len(text) - sha1.Size
	if end < 12 || text[:8] != "DIRC\x00\x00\x00\x02" && text[:8] != "DIRC\x00\x00\x00\x03" {
		return nil, "", false
	}
	if checksum := sha1.Sum([]byte(text[:end])); string(checksum[:]) != text[end:] {
		return nil, "", false
	}
	number := func(text string) int { return int(binary.BigEndian.Uint32([]byte(text[:4]))) }
	rest := text[12:end]
	files = make([]checkpoint.Entry, 0, min(number(text[8:]), len(rest)/nameAt))
	for range number(text[8:]) {
		start := nameAt
		if len(rest) > start && rest[flagsAt]&extended != 0 {
			start += 2
		}
		name, _, _ := strings.Cut(rest[min(start, len(rest)):], "\x00")
		size := (start + len(name) + 8) &^ 7
		if size > len(rest) {
			return nil, "", false
		}
		v := checkpoint.Version{Mode: checkpoint.Mode(number(rest[modeAt:])), ID: checkpoint.Sum(rest[idAt:flagsAt])}
		files = append(files, checkpoint.Entry{Name: name, Version: v})
		rest = rest[size:]
	}
	// Only an extension whose name starts with a capital may be passed over.
	for len(rest) >= 8 && 'A' <= rest[0] && rest[0] <= 'Z' && number(rest[4:]) <= len(rest)-8 {
		end := 8 + number(rest[4:])
		if rest[:4] == "TREE" {
			tree = topTree(rest[8:end], len(files))
		}
		rest = rest[end:]
	}
	return files, tree, rest == ""
}

// topTree reads the first entry of the index's cache of trees. It counts -1 files once a change has been staged.
func topTree(cache string, files int) checkpoint.Sum {
	counts, rest, _ := strings.Cut(cache, "\n")
	if !strings.HasPrefix(counts, "\x00"+strconv.Itoa(files)+" ") || len(rest) < sha1.Size {
		return ""
	}
	return checkpoint.Sum(rest[:sha1.Size])
}

// parseStage reads the output of `git ls-files --stage -z`.
func parseStage(out string) (files []checkpoint.Entry) {
	for line := range strings.SplitSeq(out, "\x00") {
		if about, path, ok := strings.Cut(line, "\t"); ok {
			octal, rest, _ := strings.Cut(about, " ")
			id, _, _ := strings.Cut(rest, " ")
			bits, _ := strconv.ParseUint(octal, 8, 32)
			v := checkpoint.Version{Mode: checkpoint.Mode(bits), ID: checkpoint.ParseSum(id)}
			files = append(files, checkpoint.Entry{Name: path, Version: v})
		}
	}
	return files
}

// putPaths stores files, named by path and in the order of git's index, as nested listings.
func putPaths(s *checkpoint.Store, workers *WorkerPool, files []checkpoint.Entry) (checkpoint.Sum, error) {
	type subfolder struct {
		entry int
		files []checkpoint.Entry
	}
	var subfolders []subfolder
	wide := len(files) > 1000
	entries := make([]checkpoint.Entry, 0, min(len(files), 64))
	for len(files) > 0 {
		name, _, nested := strings.Cut(files[0].Name, "/")
		if !nested {
			entries, files = append(entries, files[0]), files[1:]
			continue
		}
		n, prefix := 0, files[0].Name[:len(name)+1]
		for ; n < len(files) && strings.HasPrefix(files[n].Name, prefix); n++ {
			files[n].Name = files[n].Name[len(prefix):]
		}
		subfolders = append(subfolders, subfolder{len(entries), files[:n]})
		entries, files = append(entries, checkpoint.Entry{Name: name}), files[n:]
	}
	err := workers.Each(len(subfolders), wide, func(i int) error {
		id, err := putPaths(s, workers, subfolders[i].files)
		entries[subfolders[i].entry].Version = checkpoint.Folder(id)
		return err
	})
	if err != nil {
		return "", err
	}
	slices.SortStableFunc(entries, checkpoint.ByName)
	return s.PutListing(entries)
}
