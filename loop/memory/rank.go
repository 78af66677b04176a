package memory

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// The usual constants of BM25: how soon a repeated word stops counting, and how much length does.
const (
	saturation   = 1.2
	lengthWeight = 0.75
)

// rank returns the rules that match a topic, best first. Equals keep their order.
func rank(rules []Rule, topic string) []Rule {
	type candidate struct {
		Rule
		same   bool
		length int
		// hits has, for each word of the rule that the topic has too, that word's number.
		hits  []int
		score float64
	}
	asked := map[string]int{}
	for _, word := range words(topic) {
		if _, known := asked[word]; !known {
			asked[word] = len(asked)
		}
	}
	var (
		candidates  []candidate
		totalLength int
		holders     = make([]int, len(asked))
		wanted      = canonical(topic)
	)
	for _, r := range rules {
		c := candidate{Rule: r, same: canonical(r.Topic) == wanted}
		for _, word := range words(r.Topic + "\n" + r.Rule) {
			c.length++
			if n, known := asked[word]; known {
				c.hits = append(c.hits, n)
			}
		}
		slices.Sort(c.hits)
		for _, n := range slices.Compact(slices.Clone(c.hits)) {
			holders[n]++
		}
		totalLength += c.length
		if c.same || len(c.hits) > 0 {
			candidates = append(candidates, c)
		}
	}
	for i := range candidates {
		c := &candidates[i]
		relativeLength := float64(c.length*len(rules)) / float64(totalLength)
		lengthFactor := 1 - lengthWeight + lengthWeight*relativeLength
		for hits := c.hits; len(hits) > 0; {
			end, _ := slices.BinarySearch(hits, hits[0]+1)
			times, holding := float64(end), float64(holders[hits[0]])
			rarity := math.Log(1 + (float64(len(rules))-holding+0.5)/(holding+0.5))
			c.score += rarity * times * (saturation + 1) / (times + saturation*lengthFactor)
			hits = hits[end:]
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		if a.same != b.same && a.same {
			return -1
		} else if a.same != b.same {
			return 1
		}
		return cmp.Compare(b.score, a.score)
	})
	ranked := make([]Rule, len(candidates))
	for i, c := range candidates {
		ranked[i] = c.Rule
	}
	return ranked
}

// canonical is text apart from its case, its spacing and the way that its characters are composed.
func canonical(text string) string { return strings.Join(strings.Fields(fold(text)), " ") }

// fold goes by way of upper case, which gives a final sigma the form of any other.
func fold(text string) string { return strings.ToLower(strings.ToUpper(norm.NFKC.String(text))) }

// words splits text for matching. A script that is written without spaces gives each pair of characters.
func words(text string) []string {
	var all []string
	for field := range strings.FieldsFuncSeq(fold(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r)
	}) {
		for field != "" {
			first, _ := utf8.DecodeRuneInString(field)
			end := strings.IndexFunc(field, func(r rune) bool { return unspaced(r) != unspaced(first) })
			if end < 0 {
				end = len(field)
			}
			if word := field[:end]; unspaced(first) {
				all = append(all, pairs(word)...)
			} else {
				all = append(all, singular(word))
			}
			field = field[end:]
		}
	}
	return all
}

func unspaced(r rune) bool {
	const firstThai = 0xe00 // Testing this first keeps Latin text quick.
	if r < firstThai {
		return false
	}
	return r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// pairs also gives each Han character, which can be a word alone.
func pairs(text string) (all []string) {
	runes := []rune(text)
	for i, r := range runes {
		if len(runes) == 1 || unicode.Is(unicode.Han, r) {
			all = append(all, string(r))
		}
		if i > 0 {
			all = append(all, string(runes[i-1:i+1]))
		}
	}
	return all
}

// singular lets "tests" find "test", and "retries" find "retry".
func singular(word string) string {
	switch {
	case len(word) > 4 && strings.HasSuffix(word, "ies"):
		return word[:len(word)-3] + "y"
	case len(word) > 3 && !strings.HasSuffix(word, "ss"):
		return strings.TrimSuffix(word, "s")
	}
	return word
}
