package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/source"
)

// isUnicode reports whether raw is UTF-8, or says that it is UTF-16.
func isUnicode(raw []byte) bool {
	return utf8.Valid(raw) || bytes.HasPrefix(raw, []byte{0xff, 0xfe}) || bytes.HasPrefix(raw, []byte{0xfe, 0xff})
}

// inputObject checks that text is one JSON object, which may have comments and trailing commas, as a config may.
func inputObject(name, text string) (json.RawMessage, error) {
	const example = `{"task": "Fix the login"}`
	whole := source.Pos{File: name}
	if strings.TrimSpace(text) == "" {
		return nil, whole.Faultf("the input is empty").Hintf("it must be a JSON object, such as %s", example)
	}
	raw, fault := document.Standardize(name, text)
	if fault != nil {
		fault.Message = "the input is " + fault.Message
		if name == "--input" {
			return nil, fault.Hintf(`write --input '{"key": "value"}', or -i key=value, or --input-file FILE`)
		}
		return nil, fault
	}
	_, err := document.Fields(raw)
	if twice, ok := errors.AsType[*document.DuplicateKey](err); ok {
		return nil, source.At(name, text, twice.Offset).Faultf("the input has the field %.80q twice", twice.Key)
	}
	if err != nil {
		return nil, whole.Faultf("the input must be a JSON object").Hintf("as in %s", example)
	}
	return raw, nil
}
