package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
)

// EmitWithList prints the JSON document of a command, as Emit does, without holding all of it in memory.
// The last field of head must be an empty list. fill gives that list's elements, one at a time.
func (a *App) EmitWithList(head any, fill func(add func(element any)) error) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(head); err != nil {
		return Failure(err)
	}
	if a.emitted.Swap(true) {
		return nil
	}
	const end = "]\n}\n"
	// A failure to write shows in the flush.
	w := bufio.NewWriter(a.Out)
	_, _ = w.Write(bytes.TrimSuffix(text.Bytes(), []byte(end)))
	encoder.SetIndent("    ", "  ")
	var encodeErr error
	before, after := "\n    ", ""
	err := fill(func(element any) {
		text.Reset()
		if err := encoder.Encode(element); err != nil {
			encodeErr = err
			return
		}
		_, _ = w.WriteString(before)
		_, _ = w.Write(bytes.TrimSuffix(text.Bytes(), []byte("\n")))
		before, after = ",\n    ", "\n  "
	})
	_, _ = w.WriteString(after + end)
	if err := w.Flush(); err != nil {
		return Failure(fmt.Errorf("cannot print the result: %w", err))
	}
	return Failure(cmp.Or(err, encodeErr))
}
