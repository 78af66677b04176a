package skills

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	triggerLength = 160
	shortestLead  = 40
)

// Trigger returns the one line of the description that tells an agent when to load the skill.
func (s *Skill) Trigger() string {
	lead, use := triggerParts(s.Description)
	if use == "" {
		return shorten(lead, triggerLength)
	}
	room := triggerLength - utf8.RuneCountInString(use) - 1
	if lead == use || utf8.RuneCountInString(lead) > room && room < shortestLead {
		return use
	}
	return shorten(lead, room) + " " + use
}

// triggerParts returns the first sentence, and the first that says when to use the skill.
func triggerParts(description string) (lead, use string) {
	for rest := oneLine(description); rest != ""; {
		end := sentenceEnd(rest)
		sentence := rest[:end]
		if lead == "" {
			lead = sentence
		}
		if strings.HasPrefix(sentence, "Use ") || strings.HasPrefix(sentence, "MUST USE ") {
			return lead, sentence
		}
		rest = strings.TrimPrefix(rest[end:], " ")
	}
	return lead, ""
}

func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		switch {
		case r == '–' || r == '—' || r == '―':
			return '-'
		case unicode.IsControl(r):
			return ' '
		}
		return r
	}, text)), " ")
}

// sentenceEnd returns the length in bytes of the first sentence.
// A stop counts only before a space, so AGENTS.md ends nothing.
func sentenceEnd(text string) int {
	for i, r := range text {
		switch r {
		case '。', '！', '？':
			return i + utf8.RuneLen(r)
		case '.', '!', '?':
			rest := strings.TrimLeft(text[i+1:], `"')]”’`)
			if !strings.HasPrefix(rest, " ") {
				continue
			}
			word := strings.ToLower(strings.TrimLeft(text[strings.LastIndexByte(text[:i], ' ')+1:i], `"'([`))
			next, _ := utf8.DecodeRuneInString(rest[1:])
			// These may end a sentence or sit inside one: etc., an ellipsis, a quoted question.
			doubtful := word == "etc" || strings.HasSuffix(word, ".") || len(rest) < len(text[i+1:])
			if !slices.Contains([]string{"e.g", "i.e", "vs", "cf", "incl"}, word) &&
				(!doubtful || unicode.IsUpper(next)) {
				return len(text) - len(rest)
			}
		}
	}
	return len(text)
}

// shorten cuts text at a word, so that it has at most limit characters with the dots that mark the cut.
func shorten(text string, limit int) string {
	const dots = "..."
	runes := []rune(text)
	if len(runes) <= limit {
		return text
	}
	keep := limit - len(dots)
	kept := string(runes[:keep])
	// Some scripts have no spaces, and are cut anywhere.
	space := strings.LastIndexByte(kept, ' ')
	if runes[keep] != ' ' && space >= 0 && utf8.RuneCountInString(kept[:space]) >= keep/4 {
		kept = kept[:space]
	}
	return strings.TrimRight(kept, " ,;:-") + dots
}
