package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"io/fs"
	"strings"
	"sync"
)

//go:embed assets
var assets embed.FS

// bundle is every style and script, and the policy that lets just those two texts run.
type bundle struct{ style, script, policy string }

var bundled = sync.OnceValue(func() bundle {
	b := bundle{style: joined("assets/*.css"), script: "'use strict';\n" + joined("assets/*.js")}
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	// With no trusted types, the browser refuses every assignment of markup.
	b.policy = "default-src 'none'; script-src " + hash(b.script) + "; style-src " + hash(b.style) +
		"; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
	return b
})

func joined(pattern string) string {
	var all strings.Builder
	// Neither call can fail on files that are in the binary.
	names, _ := fs.Glob(assets, pattern)
	for _, name := range names {
		text, _ := assets.ReadFile(name)
		all.Write(text)
	}
	// A browser hashes the text as it has parsed it, and a checkout may have CRLF.
	return strings.ReplaceAll(all.String(), "\r\n", "\n")
}

// boot is what a page starts from.
type boot struct {
	Project string `json:"project,omitempty"`
	// Home is the route of a page in one file, and Stored its answers to the requests of that route.
	Home   string                     `json:"home,omitempty"`
	Stored map[string]json.RawMessage `json:"stored,omitempty"`
}

const icon = `data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E` +
	`%3Cpath d='M1 8h14M3 8V3m5 5V1m5 7V3M4.5 8v4M8 8v7m3.5-7v4' ` +
	`stroke='%233b76d6' stroke-width='1.5' fill='none'/%3E%3C/svg%3E`

func writePage(w io.Writer, title string, start boot) error {
	// Marshal escapes every "<", so no text can close the element that holds it.
	data, err := json.Marshal(start)
	if err != nil {
		return err
	}
	b := bundled()
	policy := b.policy
	if start.Stored == nil {
		policy += "; connect-src 'self'"
	}
	_, err = fmt.Fprintf(w, `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="%s">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<link rel="icon" href="%s">
<style>%s</style>
</head>
<body>
<noscript>This page needs JavaScript. In a terminal, vernier show prints the same run.</noscript>
<script type="application/json" id="boot">%s</script>
<script>%s</script>
</body>
</html>
`, policy, html.EscapeString(title), icon, b.style, data, b.script)
	return err
}
