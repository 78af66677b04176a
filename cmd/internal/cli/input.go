package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/loop/spec"
)

const maxInput = 16 << 20

// InputFlags are -i, --input and --input-file.
type InputFlags struct {
	fields       []string
	inline, file string
	cmd          *cobra.Command
}

// Add gives cmd the flags.
func (f *InputFlags) Add(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.fields, "input-field", "i", nil,
		"set one field of the input, as `key=value`, typed by its schema")
	flags.StringVar(&f.inline, "input", "", "the input as a `JSON` object")
	flags.StringVar(&f.file, "input-file", "", "read the input's JSON from a `file`, or from stdin with -")
	CompleteFlag(cmd, "input-field", completeFields)
	CompleteFlag(cmd, "input", cobra.NoFileCompletions)
}

// Input returns the input for a loop, or nil if none was given.
func (f *InputFlags) Input(a *App, l *spec.Loop) (json.RawMessage, error) {
	return f.For(a, func() (*contract.Schema, error) { return l.Input, nil })
}

// For is Input for any schema, which is asked for only if there is a -i.
// Those fields win over the ones of --input and --input-file.
func (f *InputFlags) For(a *App, schema func() (*contract.Schema, error)) (json.RawMessage, error) {
	input, err := f.document(a)
	if err != nil || len(f.fields) == 0 {
		return input, Typed("input", err)
	}
	s, err := schema()
	if err != nil {
		return nil, err
	}
	fields := map[string]json.RawMessage{}
	if input != nil {
		if err := json.Unmarshal(input, &fields); err != nil {
			return nil, Typed("input", err)
		}
	}
	var errs []error
	given := map[string]json.RawMessage{}
	for _, pair := range f.fields {
		key, text, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			errs = append(errs,
				fmt.Errorf("-i %.80s: write a field, `=` and its value, as in -i task=\"Fix the login\"", pair))
		} else if fields[key], err = s.WithContext(a.context()).FromText(key, text); err != nil {
			errs = append(errs, fmt.Errorf("bad input -i %s: %w", key, err))
		} else if given[key], err = joinLists(given[key], fields[key]); err != nil {
			errs = append(errs, fmt.Errorf("-i %s is given twice, and is no list", key))
		}
		fields[key] = given[key]
	}
	if len(errs) > 0 {
		return nil, Typed("input", errors.Join(errs...))
	}
	return json.Marshal(fields)
}

// joinLists adds a field's next value to its first, if it has one.
func joinLists(first, next json.RawMessage) (json.RawMessage, error) {
	if first == nil {
		return next, nil
	}
	var a, b []json.RawMessage
	if err := errors.Join(json.Unmarshal(first, &a), json.Unmarshal(next, &b)); err != nil {
		return nil, err
	}
	return json.Marshal(append(a, b...))
}

// document returns the object of --input or --input-file, or nil.
func (f *InputFlags) document(a *App) (json.RawMessage, error) {
	inline, file := f.cmd.Flags().Changed("input"), f.cmd.Flags().Changed("input-file")
	name, text := "--input", f.inline
	switch {
	case inline && file:
		return nil, errors.New("give --input or --input-file, not both; -i may add to either")
	case file:
		var err error
		if name, text, err = a.ReadText(f.file, maxInput); err != nil {
			return nil, fmt.Errorf("--input-file: %w", err)
		}
	case !inline:
		return nil, nil
	}
	return inputObject(name, text)
}

// ReadText reads a file, or stdin for "-", and returns the name to call it by.
func (a *App) ReadText(path string, limit int64) (name, text string, err error) {
	raw, err := a.read(path, limit)
	if err != nil {
		return "", "", err
	}
	if name, text = path, source.Decode(raw); name == "-" {
		name = "stdin"
	}
	if i := strings.IndexRune(text, '\ufffd'); i >= 0 && !isUnicode(raw) {
		return "", "", source.At(name, text, i).Faultf("the file is not UTF-8").Hintf("save it as UTF-8")
	}
	if strings.ContainsRune(text, 0) {
		fault := source.Pos{File: name}.Faultf("the file has NUL bytes, as UTF-16 without a byte order mark does")
		return "", "", fault.Hintf("save it as UTF-8")
	}
	return name, text, nil
}

// read reads a file, which may be a pipe, unless a signal comes first.
func (a *App) read(path string, limit int64) ([]byte, error) {
	var raw []byte
	done := make(chan error, 1)
	go func() {
		in := a.In
		if path != "-" {
			f, err := os.Open(path)
			if err != nil {
				done <- err
				return
			}
			defer f.Close()
			in = f
		}
		var err error
		if raw, err = io.ReadAll(io.LimitReader(in, limit+1)); int64(len(raw)) > limit {
			err = fmt.Errorf("%s is over the limit of %s; pass a large text by its path", path, source.Size(limit))
		}
		done <- err
	}()
	select {
	case err := <-done:
		return raw, err
	case <-a.context().Done():
		return nil, context.Cause(a.context())
	}
}

// InputSummary names the fields of a loop's input, with the optional ones in brackets.
func InputSummary(l *spec.Loop) string {
	var names []string
	for _, f := range fieldsOf(l.Input.JSON()) {
		names = append(names, f.name)
		if !f.required {
			names[len(names)-1] = "[" + f.name + "]"
		}
	}
	return strings.Join(names, " ")
}
