package spec

import (
	"fmt"

	"github.com/vernier-loops/vernier/contract"
)

// maxSchemaParts bounds a schema with the files that it refers to, as the time to compile one grows with the square
// of its parts.
const maxSchemaParts = 4000

// compileSchema compiles a schema, unless it is too large. A pinned loop's may have any size.
func (r *reader) compileSchema(name string, doc []byte) (*contract.Schema, error) {
	parts := 0
	admit := func(doc []byte) error {
		// What is no JSON has no parts, and the compiler says why.
		value, _ := contract.Decode(doc)
		parts += countParts(value)
		if parts > maxSchemaParts && r.vetting() {
			return fmt.Errorf("the schema has %d fields and other parts, over the limit of %d; "+
				"describe only what later steps read, and check the rest with a command", parts, maxSchemaParts)
		}
		return nil
	}
	if err := admit(doc); err != nil {
		return nil, err
	}
	return contract.Compile(name, doc, func(name string) ([]byte, error) {
		doc, err := r.schemaFile(name, false)
		if err != nil {
			return nil, err
		}
		return doc, admit(doc)
	})
}

// countParts counts a schema and the schemas in it.
func countParts(value any) (n int) {
	switch value := value.(type) {
	case bool:
		return 1
	case []any:
		for _, inner := range value {
			n += countParts(inner)
		}
	case map[string]any:
		n = 1
		for keyword, inner := range value {
			switch keyword {
			case "const", "enum", "default", "examples":
			case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
				named, _ := inner.(map[string]any)
				for _, schema := range named {
					n += countParts(schema)
				}
			default:
				n += countParts(inner)
			}
		}
	}
	return n
}
