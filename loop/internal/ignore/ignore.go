// Package ignore matches paths against the patterns of .gitignore files, as git does.
package ignore

import "strings"

// A Layer is one file of patterns, on top of those that it overrides. The nil layer ignores nothing.
type Layer struct {
	below    *Layer
	depth    int // of the folder that the patterns are relative to
	patterns []pattern
}

// Push returns a layer with the patterns in text on top of l. Their folder lies depth names below the top.
func (l *Layer) Push(text string, depth int) *Layer { return &Layer{l, depth, parsePatterns(text)} }

// Ignores judges a path, given as its names from the top. With fold, the case of ASCII letters does not count.
func (l *Layer) Ignores(path []string, folder, fold bool) bool {
	for ; l != nil; l = l.below {
		for i := len(l.patterns) - 1; i >= 0; i-- {
			if p := &l.patterns[i]; p.matches(path[l.depth:], folder, fold) {
				return !p.negated
			}
		}
	}
	return false
}

// A pattern is one line of a .gitignore. Git's globs differ from doublestar's:
// they have no braces, compare bytes, and know classes such as [[:digit:]].
type pattern struct {
	names      []string
	anchored   bool
	negated    bool
	folderOnly bool
}

// ByteOrderMark may begin an ignore file, and is no part of its first pattern.
const ByteOrderMark = "\xef\xbb\xbf"

func parsePatterns(text string) []pattern {
	var patterns []pattern
	for line := range strings.SplitSeq(strings.TrimPrefix(text, ByteOrderMark), "\n") {
		line = strings.TrimSuffix(line, "\r")
		end := 0
		for i := 0; i < len(line); i++ {
			if line[i] == '\\' {
				i++
			} else if line[i] == ' ' {
				continue
			}
			end = min(i+1, len(line))
		}
		line = line[:end]
		if line == "" || line[0] == '#' {
			continue
		}
		var p pattern
		line, p.negated = strings.CutPrefix(line, "!")
		line, p.folderOnly = strings.CutSuffix(line, "/")
		p.anchored = strings.Contains(line, "/")
		p.names = splitPattern(strings.TrimPrefix(line, "/"))
		if last := len(p.names) - 1; p.anchored && anyDepth(p.names[last]) {
			p.names = append(p.names, "*") // "a/**" is what is inside a, not a
		}
		patterns = append(patterns, p)
	}
	return patterns
}

func splitPattern(line string) []string {
	var names []string
	start := 0
	for i := 0; i < len(line); i++ {
		switch {
		case line[i] == '[':
			n, _ := matchClass(line[i:], 0)
			i += max(n-1, 0)
		case line[i] == '/':
			names, start = append(names, line[start:i]), i+1
		case strings.HasPrefix(line[i:], `\/`):
			names, start = append(names, line[start:i]), i+2
			i++
		case line[i] == '\\':
			i++
		}
	}
	return append(names, line[start:])
}

func anyDepth(glob string) bool { return len(glob) > 1 && strings.Trim(glob, "*") == "" }

func (p *pattern) matches(path []string, folder, fold bool) bool {
	if p.folderOnly && !folder {
		return false
	}
	if !p.anchored {
		return matchName(p.names[0], path[len(path)-1], fold)
	}
	g, n, retryG, retryN := 0, 0, -1, 0
	for n < len(path) {
		switch {
		case g < len(p.names) && anyDepth(p.names[g]):
			g++
			retryG, retryN = g, n
		case g < len(p.names) && matchName(p.names[g], path[n], fold):
			g, n = g+1, n+1
		case retryG < 0:
			return false
		default:
			retryN++
			g, n = retryG, retryN
		}
	}
	return g == len(p.names)
}

func matchName(glob, name string, fold bool) bool {
	g, n, retryG, retryN := 0, 0, -1, 0
	for n < len(name) {
		if g < len(glob) && glob[g] == '*' {
			g++
			retryG, retryN = g, n
			continue
		}
		width, ok := matchByte(glob[g:], name[n])
		if lower := name[n] | 0x20; !ok && fold && 'a' <= lower && lower <= 'z' {
			width, ok = matchByte(glob[g:], name[n]^0x20)
		}
		switch {
		case ok:
			g, n = g+width, n+1
		case retryG < 0:
			return false
		default:
			retryN++
			g, n = retryG, retryN
		}
	}
	return strings.TrimLeft(glob[g:], "*") == ""
}

// matchByte matches c against the start of glob, and says how much of glob that took.
func matchByte(glob string, c byte) (int, bool) {
	switch {
	case glob == "":
		return 0, false
	case glob[0] == '[':
		return matchClass(glob, c)
	case glob[0] == '\\':
		return 2, len(glob) > 1 && glob[1] == c
	}
	return 1, glob[0] == '?' || glob[0] == c
}

// matchClass gives a width of 0 for a malformed class, which matches nothing.
func matchClass(glob string, c byte) (int, bool) {
	i, found := 1, false
	negated := strings.HasPrefix(glob, "[!") || strings.HasPrefix(glob, "[^")
	if negated {
		i++
	}
	var low byte
	for first := i; i < len(glob); i++ {
		if glob[i] == ']' && i > first {
			return i + 1, found != negated
		}
		if rest, ok := strings.CutPrefix(glob[i:], "[:"); ok {
			inner, _, _ := strings.Cut(rest, "]")
			if name, ok := strings.CutSuffix(inner, ":"); ok {
				ranges := namedClass(name)
				if ranges == "" {
					return 0, false
				}
				for ; ranges != ""; ranges = ranges[2:] {
					found = found || ranges[0] <= c && c <= ranges[1]
				}
				i, low = i+len(inner)+2, 0
				continue
			}
		}
		isRange := glob[i] == '-' && low != 0 && i+1 < len(glob) && glob[i+1] != ']'
		if isRange {
			i++
		}
		if glob[i] == '\\' && i+1 < len(glob) {
			i++
		}
		if isRange {
			found, low = found || low <= c && c <= glob[i], 0
		} else {
			found, low = found || c == glob[i], glob[i]
		}
	}
	return 0, false
}

// namedClass returns the first and last byte of each range in a POSIX class.
func namedClass(name string) string {
	return map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09",
		"graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\n\r\r",
		"upper": "AZ", "xdigit": "09AFaf",
	}[name]
}
