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
	files, ok := parseIndex(reader.Read(filepath.Join(r.own, "index")))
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
	id, err := putPaths(s, slices.CompactFunc(files, func(a, b checkpoint.Entry) bool { return a.Name == b.Name }))
	r.rules.Tracked = checkpoint.Folder(id)
	return err
}

// parseIndex reads the usual form of git's index, as starting git costs more than
// a small tree's whole scan. It declines version 4, SHA-256, and split and sparse indexes.
func parseIndex(text string) (files []checkpoint.Entry, ok bool) {
	const modeAt, idAt, flagsAt, nameAt, extended = 24, 40, 60, 62, 0x40
	if text == "" {
		return nil, true
	}
	end := len(text) - sha1.Size
	if end < 12 || text[:8] != "DIRC\x00\x00\x00\x02" && text[:8] != "DIRC\x00\x00\x00\x03" {
		return nil, false
	}
	if checksum := sha1.Sum([]byte(text[:end])); string(checksum[:]) != text[end:] {
		return nil, false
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
			return nil, false
		}
		v := checkpoint.Version{Mode: checkpoint.Mode(number(rest[modeAt:])), ID: checkpoint.Sum(rest[idAt:flagsAt])}
		files = append(files, checkpoint.Entry{Name: name, Version: v})
		rest = rest[size:]
	}
	// Only an extension whose name starts with a capital may be passed over.
	for len(rest) >= 8 && 'A' <= rest[0] && rest[0] <= 'Z' && number(rest[4:]) <= len(rest)-8 {
		rest = rest[8+number(rest[4:]):]
	}
	return files, rest == ""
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
func putPaths(s *checkpoint.Store, files []checkpoint.Entry) (checkpoint.Sum, error) {
	var entries []checkpoint.Entry
	for len(files) > 0 {
		name, _, nested := strings.Cut(files[0].Name, "/")
		if !nested {
			entries, files = append(entries, files[0]), files[1:]
			continue
		}
		n, prefix := 0, name+"/"
		for ; n < len(files) && strings.HasPrefix(files[n].Name, prefix); n++ {
			files[n].Name = files[n].Name[len(prefix):]
		}
		id, err := putPaths(s, files[:n])
		if err != nil {
			return "", err
		}
		entries, files = append(entries, checkpoint.Entry{Name: name, Version: checkpoint.Folder(id)}), files[n:]
	}
	slices.SortStableFunc(entries, checkpoint.ByName)
	return s.PutListing(entries)
}
