package secret

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/journal"
)

// identifiers are the fields of records that name things: ids, paths, digests and fixed words. A reader finds its
// way by them, so they are never masked, even where a password is "postgres" and so is a folder.
// Every other field that holds text is masked, with no need to list it.
const identifiers = `runId loopId loopVersion workdir location repository source vernier pinned checkpoint worktree
	parent trial traceParent settings bindings drift secrets
	executorId skills writes files fallbackFor conversation status class evidence provider model login
	observation before after paths saved edited savedCommits repositories committed commit staged shared
	event skill budgetOf schema unchecked by kind name again changed conflicts branch base commits via step
	address later merged artifacts unexpectedArtifacts edit copy folder log trees`

// field is one field of a payload that holds text or JSON.
type field struct {
	path []string
	// openings counts what has begun like a mask in it so far.
	openings int
}

// String gives the field's place, such as "checks.0.detail".
func (f *field) String() string { return strings.Join(f.path, ".") }

// editor returns what is to stand in a token's place. It hears the tokens of a field in order.
type editor func(*field, token) token

// editRecord returns r with the text of its payload edited. What changes is copied first.
func editRecord(r journal.Record, edit editor) journal.Record {
	record := reflect.ValueOf(&r).Elem()
	for i := range record.NumField() {
		payload := record.Field(i)
		if payload.Kind() != reflect.Pointer || payload.IsNil() {
			continue
		}
		if edited, changed := edit.value(payload, make([]string, 0, 4)); changed {
			payload.Set(edited)
		}
	}
	return r
}

func (edit editor) value(v reflect.Value, path []string) (_ reflect.Value, changed bool) {
	switch {
	case v.Type() == reflect.TypeFor[string]():
		text := edit(&field{path: path}, token{text: v.String()}).text
		return reflect.ValueOf(text), text != v.String()
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		f := &field{path: path}
		raw := editTokens(v.Bytes(), func(t token) token { return edit(f, t) })
		return reflect.ValueOf(json.RawMessage(raw)), string(raw) != string(v.Bytes())
	case v.Kind() == reflect.Pointer && !v.IsNil():
		inner, changed := edit.value(v.Elem(), path)
		if changed {
			v = reflect.New(inner.Type())
			v.Elem().Set(inner)
		}
		return v, changed
	case v.Kind() == reflect.Slice:
		return edit.list(v, path)
	case v.Kind() == reflect.Struct:
		return edit.members(v, path)
	}
	return v, false
}

func (edit editor) list(v reflect.Value, path []string) (_ reflect.Value, changed bool) {
	for i := range v.Len() {
		element, differs := edit.value(v.Index(i), append(path, strconv.Itoa(i)))
		if !differs {
			continue
		}
		if !changed {
			v, changed = reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v), true
		}
		v.Index(i).Set(element)
	}
	return v, changed
}

func (edit editor) members(v reflect.Value, path []string) (_ reflect.Value, changed bool) {
	for _, m := range membersOf(v.Type()) {
		value, differs := edit.value(v.Field(m.index), append(path, m.name))
		if !differs {
			continue
		}
		if !changed {
			copied := reflect.New(v.Type()).Elem()
			copied.Set(v)
			v, changed = copied, true
		}
		v.Field(m.index).Set(value)
	}
	return v, changed
}

// member is a field of a struct, by its name in JSON.
type member struct {
	index int
	name  string
}

// knownMembers maps a struct's type to its []member.
var knownMembers sync.Map

// membersOf returns the fields of a struct that are no identifiers.
func membersOf(t reflect.Type) []member {
	if known, ok := knownMembers.Load(t); ok {
		return known.([]member)
	}
	isIdentifier := map[string]bool{}
	for name := range strings.FieldsSeq(identifiers) {
		isIdentifier[name] = true
	}
	// Elsewhere a reason is free text.
	isIdentifier["reason"] = t == reflect.TypeFor[journal.Rollback]()
	var members []member
	for i := range t.NumField() {
		name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ",")
		if t.Field(i).IsExported() && !isIdentifier[name] {
			members = append(members, member{i, name})
		}
	}
	knownMembers.Store(t, members)
	return members
}
