package contract

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/vernier-loops/vernier/internal/suggest"
)

// list joins causes in a stable order. They go into retry hints, so a long list is cut.
func list(causes []string) string {
	const most = 20
	causes = slices.Compact(slices.Sorted(slices.Values(causes)))
	if len(causes) > most {
		causes = append(causes[:most:most], fmt.Sprintf("and %d more", len(causes)-most))
	}
	return strings.Join(causes, "; ")
}

// explain puts the leaves of a validation error in plain words. root and value may be nil.
func explain(root *jsonschema.Schema, value any, e *jsonschema.ValidationError) string {
	x := explanation{root, value, map[*jsonschema.ValidationError][]string{}}
	return list(x.causes(e))
}

// An explanation knows what it has said, as several choices of a schema may fail by the same error.
type explanation struct {
	root  *jsonschema.Schema
	value any
	said  map[*jsonschema.ValidationError][]string
}

// longCause is the length past which a cause is not repeated.
const longCause = 300

func (x explanation) causes(e *jsonschema.ValidationError) []string {
	causes, said := x.said[e]
	if !said {
		causes = x.newCauses(e)
		x.said[e] = causes
	} else if len(strings.Join(causes, "; ")) > longCause {
		where, _, _ := locate(x.root, x.value, e.InstanceLocation)
		return []string{cmp.Or(where, "the value") + " does not fit"}
	}
	return causes
}

func (x explanation) newCauses(e *jsonschema.ValidationError) []string {
	keyword := path.Base(e.KeywordLocation)
	if len(e.Causes) > 0 && keyword != "minContains" {
		var all []string
		for _, cause := range e.Causes {
			inner := x.causes(cause)
			if strings.HasSuffix(e.Message, "Of failed") && (keyword == "anyOf" || keyword == "oneOf") {
				all = append(all, list(inner))
			} else {
				all = append(all, inner...)
			}
		}
		if e.Message == "anyOf failed" || e.Message == "oneOf failed" {
			return []string{"either " + strings.Join(all, ", or ")}
		}
		return all
	}

	where, s, found := locate(x.root, x.value, e.InstanceLocation)
	prefix := ""
	if where != "" {
		prefix = where + ": "
	}
	object, _ := found.(map[string]any)
	var all []string
	switch {
	case keyword == "required":
		for _, part := range parts(s) {
			for _, name := range part.Required {
				if _, ok := object[name]; !ok && part.Location+"/required" == e.AbsoluteKeywordLocation {
					all = append(all, fmt.Sprintf("%smissing required field %q", prefix, name))
				}
			}
		}
	case keyword == "additionalProperties" && s != nil:
		fields := properties(s)
		names := slices.Sorted(maps.Keys(fields))
		for name := range object {
			if fields[name] == nil && strings.Contains(e.Message[:min(len(e.Message), 4096)], "'"+name+"'") {
				all = append(all, prefix+unknownField(name, names))
			}
		}
	case (keyword == "type" || keyword == "enum") && found != nil:
		shown, _ := encode(found)
		if keyword == "enum" {
			return []string{fmt.Sprintf("%s%s, but got %s", prefix, oneOf(s, e.Message), clip(string(shown)))}
		}
		return []string{fmt.Sprintf("%s%s %s", prefix, e.Message, clip(string(shown)))}
	}
	if len(all) > 0 {
		return all
	}
	return []string{prefix + strings.NewReplacer("not failed", "has a form that the schema rules out", "const failed",
		"is not the one value allowed", "valid must be", "the count of matching items must be",
		"valid against schemas at indexes", "must fit only one choice, but fits choices").Replace(e.Message)}
}

// oneOf lists the values of an enum as JSON. The validator's own message puts numbers in quotes.
func oneOf(s *jsonschema.Schema, otherwise string) string {
	for _, part := range parts(s) {
		if raw, err := encode(part.Enum); err == nil && len(part.Enum) > 0 {
			return "must be one of " + string(raw)
		}
	}
	return otherwise
}

func unknownField(name string, fields []string) string {
	hint := suggest.DidYouMean(name, fields)
	switch {
	case len(fields) == 0:
		hint = "no fields are declared"
	case hint == "":
		hint = "the fields are " + strings.Join(fields, ", ")
	}
	return fmt.Sprintf("unknown field %q (%s)", clip(name), hint)
}

// locate follows a JSON pointer, and returns it as `a.b[2]` with the schema and value there.
func locate(s *jsonschema.Schema, value any, pointer string) (where string, _ *jsonschema.Schema, _ any) {
	for _, token := range strings.Split(pointer, "/")[1:] {
		if plain, err := url.PathUnescape(token); err == nil {
			token = plain
		}
		token = strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")
		array, _ := value.([]any)
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(array) {
			where, s, value = where+"["+token+"]", elements(s), array[i]
			continue
		}
		object, _ := value.(map[string]any)
		where, s, value = where+"."+clip(token), properties(s)[token], object[token]
	}
	return strings.TrimPrefix(where, "."), s, value
}
