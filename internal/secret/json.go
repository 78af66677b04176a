package secret

import (
	"bytes"
	"encoding/json"
)

// token is a string or a number of a JSON value.
type token struct {
	text string
	// key marks the name of a member.
	key, number bool
}

// EditJSON applies edit to each string and number of a JSON value. A number that it changes becomes a string.
func EditJSON(raw []byte, edit func(string) string) []byte {
	return editTokens(raw, func(t token) token {
		if text := edit(t.text); text != t.text {
			return token{text: text}
		}
		return t
	})
}

// editTokens returns a JSON value with the tokens that edit has changed written anew, and all else as it was.
// With none changed, it returns raw itself.
func editTokens(raw []byte, edit func(token) token) []byte {
	var out []byte
	done := 0
	for start := 0; start < len(raw); {
		t, end := tokenAt(raw, start)
		if end == start {
			start++
			continue
		}
		if edited := edit(t); edited != t {
			out = append(append(out, raw[done:start]...), edited.encode()...)
			done = end
		}
		start = end
	}
	if out == nil {
		return raw
	}
	return append(out, raw[done:]...)
}

// tokenAt returns the token that begins at a position, and its end. If none begins there, that is the position.
func tokenAt(raw []byte, start int) (t token, end int) {
	if c := raw[start]; c == '-' || c >= '0' && c <= '9' {
		end = len(raw) - len(bytes.TrimLeft(raw[start:], "0123456789+-.eE"))
		return token{text: string(raw[start:end]), number: true}, end
	}
	if raw[start] != '"' {
		return t, start
	}
	for end = start + 1; end < len(raw) && raw[end] != '"'; end++ {
		if raw[end] == '\\' {
			end++
		}
	}
	if end >= len(raw) {
		// What is not JSON has no more tokens.
		return t, len(raw)
	}
	end++
	t.text = string(raw[start+1 : end-1])
	if bytes.IndexByte(raw[start:end], '\\') >= 0 {
		_ = json.Unmarshal(raw[start:end], &t.text) // A bad escape stays as it is written.
	}
	t.key = bytes.HasPrefix(bytes.TrimLeft(raw[end:], " \t\r\n"), []byte(":"))
	return t, end
}

func (t token) encode() string {
	if t.number {
		return t.text
	}
	return `"` + styles[0].escape(t.text) + `"`
}
