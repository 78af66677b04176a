package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	headings := regexp.MustCompile("(?m)^### (.*)$").FindAllStringSubmatch(readText(t, "../../docs/troubleshooting.md"), -1)
	if len(headings) < 40 {
		t.Fatalf("found only %d messages", len(headings))
	}
	texts := productTexts(t)
	for _, heading := range headings {
		message := strings.TrimSpace(strings.Trim(heading[1], "`"))
		if !slices.ContainsFunc(texts, func(text string) bool { return quotes(message, text) }) {
			t.Errorf("no message reads %s", heading[1])
		}
	}
}

// quotes reports whether text has the fixed parts of a message, in their order. "…" stands between them.
func quotes(message, text string) bool {
	for part := range strings.SplitSeq(message, "…") {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

// productTexts returns each string in the product's Go source, and each line of a starter.
func productTexts(t *testing.T) (texts []string) {
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "../.." && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return filepath.SkipDir
		case strings.HasSuffix(path, ".loop.yaml") && strings.Contains(path, "/starters/"):
			texts = append(texts, strings.Split(readText(t, path), "\n")...)
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go"):
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			for node := range ast.Preorder(file) {
				if text := textOf(node); text != unknownText {
					texts = append(texts, text)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

const unknownText = "%s"

// textOf returns the text of a string literal, or of a sum with such literals in it.
func textOf(node ast.Node) string {
	switch node := node.(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(node.Value); err == nil {
			return text
		}
	case *ast.BinaryExpr:
		if node.Op == token.ADD {
			return textOf(node.X) + textOf(node.Y)
		}
	}
	return unknownText
}
