package adapter

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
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
		err = DecodeSettings(text, into)
	}
	if err != nil {
		return fmt.Errorf("cannot read the agent's settings in %s: %w; correct or remove the file", path, err)
	}
	return nil
}

// DecodeSettings decodes JSON that may have comments and trailing commas.
func DecodeSettings(text string, into any) error {
	raw, err := hujson.Standardize([]byte(text + "\n"))
	if err != nil {
		// The rest of the message quotes the text, which may be a key.
		where, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return fmt.Errorf("invalid JSON at %s", where)
	}
	return json.Unmarshal(raw, into)
}

// AskForJSON is what to add to the prompt when the program's schema flag cannot take the step's schema.
func (t *Turn) AskForJSON() string {
	return "\n\nAnswer with nothing but JSON that is valid under this JSON Schema:\n\n" + string(t.Schema) + "\n"
}
