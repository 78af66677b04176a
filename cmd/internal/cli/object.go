package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/vernier-loops/vernier/internal/source"
)

// isUnicode reports whether raw is UTF-8, or says that it is UTF-16.
func isUnicode(raw []byte) bool {
	return utf8.Valid(raw) || bytes.HasPrefix(raw, []byte{0xff, 0xfe}) || bytes.HasPrefix(raw, []byte{0xfe, 0xff})
}

// inputObject checks that text is one JSON object, which may have comments and trailing commas, as a config may.
func inputObject(name, text string) (json.RawMessage, error) {
	whole := source.Pos{File: name}
	if strings.TrimSpace(text) == "" {
		return nil, whole.Faultf(
			"the input is empty",
		).Hintf(
			`it must be a JSON object, such as {"task": "Fix the login"}`,
		)
	}
	raw := []byte(text + "\n")
	// hujson recurses without a limit, so it gets only what cannot nest deeply.
	if !json.Valid(raw) && strings.Count(text, "[")+strings.Count(text, "{") <= 100_000 {
		if standard, err := hujson.Standardize(bytes.Clone(raw)); err == nil {
			raw = standard
		}
	}
	var fields map[string]json.RawMessage
	err := json.Unmarshal(raw, &fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		fault := source.At(name, text, int(syntax.Offset)-1).Faultf("the input is not valid JSON: %v", err)
		if name == "--input" {
			fault.Hintf(`write --input '{"key": "value"}', or -i key=value, or --input-file FILE`)
		}
		return nil, fault
	} else if fields == nil {
		return nil, whole.Faultf("the input must be a JSON object").Hintf(`as in {"task": "Fix the login"}`)
	}
	// A second value for a field would silently replace the first.
	decoder, seen := json.NewDecoder(bytes.NewReader(raw)), map[json.Token]bool{}
	for _, err = decoder.Token(); err == nil && decoder.More(); err = decoder.Decode(new(json.RawMessage)) {
		key, _ := decoder.Token() // The text is valid.
		if seen[key] {
			return nil, source.At(
				name, text, int(decoder.InputOffset())-1,
			).Faultf(
				"the input has the field %.80q twice",
				key,
			)
		}
		seen[key] = true
	}
	return raw, nil
}
