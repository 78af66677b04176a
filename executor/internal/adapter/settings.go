package adapter

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/vernier-loops/vernier/internal/source"
)

// ReadText returns one of the user's files for their agent, or "" if there is none.
func ReadText(path string) (string, error) {
	text, err := source.Read(path, 4<<20)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", nil
	}
	return text, err
}

// ReadSettings decodes one of the program's own JSON or TOML files, if it exists.
// One that cannot be read is an error, since it may hold rules that must not be lost.
func ReadSettings(path string, into any) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	return ParseSettings(path, text, into)
}

// ParseSettings is ReadSettings for the text that the file at path had.
func ParseSettings(path, text string, into any) (err error) {
	switch {
	case strings.TrimSpace(text) == "":
		return nil
	case strings.HasSuffix(path, ".toml"):
		err = toml.Unmarshal([]byte(text), into)
	default:
		err = decodeJSONC(text, into)
	}
	if err != nil {
		return fmt.Errorf("cannot read the agent's settings in %s: %w; correct or remove the file", path, err)
	}
	return nil
}

// decodeJSONC decodes JSON that may have comments and trailing commas.
func decodeJSONC(text string, into any) error {
	raw, err := hujson.Standardize([]byte(text + "\n"))
	if err != nil {
		// The rest of the message quotes the text, which may be a key.
		where, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return fmt.Errorf("invalid JSON at %s", where)
	}
	return json.Unmarshal(raw, into)
}

// Digest returns the SHA-256 of a text, in hexadecimal.
func Digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// Section returns the object at a path of keys, or nil.
func Section(values map[string]any, keys ...string) map[string]any {
	for _, key := range keys {
		values, _ = values[key].(map[string]any)
	}
	return values
}

// Merge puts later settings over earlier ones, and changes no object that either holds. Objects are merged, a list
// under a key in addedUp is added to, and any other value is replaced.
func Merge(into, later map[string]any, addedUp ...string) {
	for key, value := range later {
		if inner, isObject := value.(map[string]any); isObject {
			merged := map[string]any{}
			maps.Copy(merged, Section(into, key))
			Merge(merged, inner, addedUp...)
			value = merged
		}
		if earlier, isList := into[key].([]any); isList && slices.Contains(addedUp, key) {
			added, _ := value.([]any)
			value = slices.Concat(earlier, added)
		}
		into[key] = value
	}
}

// Members yields the members of a JSON object in the order in which they were written. Any other value has none.
func Members(object json.RawMessage) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		decoder := json.NewDecoder(bytes.NewReader(object))
		first, _ := decoder.Token()
		for first == json.Delim('{') && decoder.More() {
			key, err := decoder.Token()
			var value json.RawMessage
			if err != nil || decoder.Decode(&value) != nil || !yield(fmt.Sprint(key), value) {
				return
			}
		}
	}
}

// StoredLogin names the login for a provider in an auth.json, as opencode and pi keep one.
func StoredLogin(folder, provider string) string {
	if provider == "" {
		return ""
	}
	var logins map[string]struct{ Type string }
	// The program reports a file that it cannot read.
	_ = ReadSettings(filepath.Join(folder, "auth.json"), &logins)
	switch logins[provider].Type {
	case "oauth":
		return "subscription"
	case "api", "api_key":
		return "stored API key"
	case "wellknown":
		return "organization's login"
	}
	return "API key"
}
