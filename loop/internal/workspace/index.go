package workspace

import (
	"crypto/sha1"
	"encoding/binary"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// readIndex stores the index as a listing, which shares most pieces with the files' own.
func (r *repository) readIndex(s *Store, top string) error {
	files, ok := parseIndex(smallFile(filepath.Join(r.own, "index")))
	if !ok {
		out, err := r.ask(top, "ls-files", "--stage", "-z")
		if err != nil {
			return err
		}
		files = parseStage(out)
	}
	id, err := s.putPaths(slices.CompactFunc(files, func(a, b entry) bool { return a.name == b.name }))
	r.rules.tracked = version{typeFolder, id}
	return err
}

// parseIndex reads the usual form of git's index, as starting git costs more than
// a small tree's whole scan. It declines version 4, SHA-256, and split and sparse indexes.
func parseIndex(text string) (files []entry, ok bool) {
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
	files = make([]entry, 0, min(number(text[8:]), len(rest)/nameAt))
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
		files, rest = append(files,
			entry{name, version{mode(number(rest[modeAt:])), sum(rest[idAt:flagsAt])}}), rest[size:]
	}
	// Only an extension whose name starts with a capital may be passed over.
	for len(rest) >= 8 && 'A' <= rest[0] && rest[0] <= 'Z' && number(rest[4:]) <= len(rest)-8 {
		rest = rest[8+number(rest[4:]):]
	}
	return files, rest == ""
}

// parseStage reads the output of `git ls-files --stage -z`.
func parseStage(out string) (files []entry) {
	for line := range strings.SplitSeq(out, "\x00") {
		if about, path, ok := strings.Cut(line, "\t"); ok {
			octal, rest, _ := strings.Cut(about, " ")
			id, _, _ := strings.Cut(rest, " ")
			bits, _ := strconv.ParseUint(octal, 8, 32)
			files = append(files, entry{path, version{mode(bits), parseSum(id)}})
		}
	}
	return files
}

// putPaths stores files, named by path and in the order of git's index, as nested listings.
func (s *Store) putPaths(files []entry) (sum, error) {
	var entries []entry
	for len(files) > 0 {
		name, _, nested := strings.Cut(files[0].name, "/")
		if !nested {
			entries, files = append(entries, files[0]), files[1:]
			continue
		}
		n, prefix := 0, name+"/"
		for ; n < len(files) && strings.HasPrefix(files[n].name, prefix); n++ {
			files[n].name = files[n].name[len(prefix):]
		}
		id, err := s.putPaths(files[:n])
		if err != nil {
			return "", err
		}
		entries, files = append(entries, entry{name, version{typeFolder, id}}), files[n:]
	}
	slices.SortStableFunc(entries, byName)
	return s.putListing(entries, 0)
}
