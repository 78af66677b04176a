package contract

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/vernier-loops/vernier/internal/document"
)

// Decode reads one JSON value. Whole numbers become int and the others float64.
func Decode(raw []byte) (any, error) {
	value, err := decodeNumbers(raw)
	if err != nil {
		return nil, err
	}
	return convertNumbers(value)
}

func decodeNumbers(raw []byte) (any, error) {
	d := json.NewDecoder(bytes.NewReader(raw))
	d.UseNumber()
	var value any
	var syntax *json.SyntaxError
	switch err := d.Decode(&value); {
	case errors.As(err, &syntax):
		line := 1 + bytes.Count(raw[:min(max(int(syntax.Offset)-1, 0), len(raw))], []byte("\n"))
		return nil, fmt.Errorf("not valid JSON: line %d: %w", line, err)
	case errors.Is(err, io.EOF):
		return nil, errors.New("not valid JSON: it is empty")
	case err != nil:
		return nil, errors.New("not valid JSON: it ends before the value does")
	}
	if len(bytes.Trim(raw[d.InputOffset():], " \t\r\n")) > 0 {
		return nil, errors.New("not valid JSON: more text follows the value")
	}
	return value, nil
}

func convertNumbers(value any) (_ any, err error) {
	switch value := value.(type) {
	case json.Number:
		if n, err := strconv.Atoi(string(value)); err == nil {
			return n, nil
		}
		f, err := value.Float64()
		if err != nil {
			return nil, fmt.Errorf("the number %s is too large", clip(string(value)))
		}
		if f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
			return int(f), nil
		}
		return f, nil
	case map[string]any:
		for name, inner := range value {
			if value[name], err = convertNumbers(inner); err != nil {
				return nil, err
			}
		}
	case []any:
		for i, inner := range value {
			if value[i], err = convertNumbers(inner); err != nil {
				return nil, err
			}
		}
	}
	return value, nil
}

// encode writes compact JSON.
func encode(value any) (json.RawMessage, error) { return document.Encode(value, "") }

// clip shortens a value that is quoted in a message.
func clip(text string) string { return document.Clip(text, 60) }
