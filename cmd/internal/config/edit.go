package config

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/source"
)

// Editor adds to the text of a config, and leaves all that was there as it was.
type Editor struct {
	bom, text, newline string
	changed            bool
}

// Edit starts from the bytes of a config that loads.
func Edit(raw []byte) *Editor {
	// UTF-16 is saved as UTF-8.
	if bytes.HasPrefix(raw, []byte("\xff\xfe")) || bytes.HasPrefix(raw, []byte("\xfe\xff")) {
		raw = []byte(source.Decode(raw))
	}
	e := &Editor{text: strings.TrimPrefix(string(raw), "\ufeff"), newline: "\n"}
	e.bom = string(raw[:len(raw)-len(e.text)])
	if strings.Contains(e.text, "\r\n") {
		e.newline = "\r\n"
	}
	if e.text != "" && !strings.HasSuffix(e.text, "\n") {
		e.text += e.newline
	}
	if hujson.Extra(e.parsable()).IsValid() {
		e.text += "{}" + e.newline
	}
	return e
}

// parsable returns the text with ? for each byte that is not UTF-8, such as a Latin-1 letter in a comment.
// The parser would refuse those, and they are to be saved as they were.
func (e *Editor) parsable() []byte {
	raw := []byte(e.text)
	for i, r := range e.text {
		if r == utf8.RuneError && !strings.HasPrefix(e.text[i:], "\ufffd") {
			raw[i] = '?'
		}
	}
	return raw
}

// find returns the value under a top-level key, the whole for "", or nil.
func (e *Editor) find(key string) *hujson.Value {
	root, _ := hujson.Parse(e.parsable()) // It loaded, and every edit keeps it valid.
	if key == "" {
		return &root
	}
	return root.Find("/" + key)
}

// Has reports whether the config has a top-level key.
func (e *Editor) Has(key string) bool { return e.find(key) != nil }

// Set adds a member, which must be absent, to the object under section, or to the config for "".
func (e *Editor) Set(section, key, value string) { e.set(section, key, quote(value)) }

// SetList is Set for a list.
func (e *Editor) SetList(section, key string, values []string) {
	e.set(section, key, quoteList(values))
}

func (e *Editor) set(section, key, value string) {
	if section != "" && !e.Has(section) {
		e.insert(e.find(""), quote(section)+": {}")
	}
	e.insert(e.find(section), quote(key)+": "+value)
}

// Append adds a value to the list under key, which must be present.
func (e *Editor) Append(key, value string) {
	if v := e.find(key); v.Value.Kind() == '"' {
		e.text = e.text[:v.StartOffset] + "[" + e.text[v.StartOffset:v.EndOffset] + "]" + e.text[v.EndOffset:]
	}
	e.insert(e.find(key), quote(value))
}

func quote(text string) string { return string(hujson.String(text)) }

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// insert puts item last in an object or a list, in the layout that it finds there.
func (e *Editor) insert(into *hujson.Value, item string) {
	var last *hujson.Value
	lastStart := 0
	if object, ok := into.Value.(*hujson.Object); ok && len(object.Members) > 0 {
		m := &object.Members[len(object.Members)-1]
		last, lastStart = &m.Value, m.Name.StartOffset
	} else if list, ok := into.Value.(*hujson.Array); ok && len(list.Elements) > 0 {
		last = &list.Elements[len(list.Elements)-1]
		lastStart = last.StartOffset
	}
	closing := into.EndOffset - 1
	at := len(strings.TrimRight(e.text[:closing], " \t\r\n"))
	head, tail := e.text[:at], e.text[at:]
	switch {
	case last != nil && last.AfterExtra != nil: // That is how hujson notes a trailing comma.
		item += ","
	case last != nil:
		head = head[:last.EndOffset] + "," + head[last.EndOffset:]
	}
	switch lines := strings.Contains(e.text[into.StartOffset:closing], "\n"); {
	case lines && last != nil && strings.Contains(e.text[into.StartOffset:lastStart], "\n"):
		item = e.newline + e.indentAt(lastStart) + item
	case lines:
		item = e.newline + e.indentAt(into.StartOffset) + "  " + item
	case last != nil:
		item = " " + item
	case into.Value.Kind() == '{':
		indent := e.indentAt(into.StartOffset)
		item, tail = e.newline+indent+"  "+item+e.newline+indent, e.text[closing:]
	}
	e.text, e.changed = head+item+tail, true
}

func (e *Editor) indentAt(offset int) string {
	line := e.text[strings.LastIndexByte(e.text[:offset], '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// Changed reports whether anything was added.
func (e *Editor) Changed() bool { return e.changed }

// Bytes returns the config as it is now.
func (e *Editor) Bytes() []byte { return []byte(e.bom + e.text) }

// Save replaces the config at path in one step. A symlink and the file's mode stay.
func (e *Editor) Save(path string) error { return disk.WriteFile(path, e.Bytes(), 0o644) }

// FindsLoop reports whether `loops` reaches a file at this absolute path, which need not exist yet.
func (c *Config) FindsLoop(path string) bool {
	return slices.ContainsFunc(c.loops, func(l located) bool { return l.path == path || l.path == filepath.Dir(path) })
}

// FindsSkill reports the same of `skills` and a skill's folder.
func (c *Config) FindsSkill(dir string) bool {
	return slices.ContainsFunc(c.Project.Skills.Config, func(path string) bool {
		return path == dir || path == filepath.Dir(dir) || path == filepath.Join(dir, "SKILL.md")
	})
}
