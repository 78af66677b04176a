package scripttest

import (
	"regexp"
	"strings"
)

// Example is a fenced block of the manual.
type Example struct {
	Language, Text string
	// SaveAs is the file that the prose before it says to save it as, if any.
	SaveAs string
}

// Examples returns a page's examples.
func Examples(page string) (examples []Example) {
	for _, m := range regexp.MustCompile("(?ms)(.*?)^```(\\w*)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		e := Example{Language: m[2], Text: m[3]}
		if save := regexp.MustCompile("Save (?:it|this) as `([^`]+)`:\n\n$").FindStringSubmatch(m[1]); save != nil {
			e.SaveAs = save[1]
		}
		examples = append(examples, e)
	}
	return examples
}

// Exchange is a command of the manual, and what it is shown to print.
type Exchange struct{ Command, Shown string }

// Exchanges returns those of a console block. Any other has none.
func (e Example) Exchanges() (exchanges []Exchange) {
	if e.Language != "console" {
		return nil
	}
	for _, text := range strings.Split("\n"+strings.TrimSpace(e.Text), "\n$ ")[1:] {
		command, shown, _ := strings.Cut(text, "\n")
		exchanges = append(exchanges, Exchange{command, shown})
	}
	return exchanges
}

// Fits reports whether what was printed has the lines that are shown, in order. "…" stands for any text in a line.
func (x Exchange) Fits(printed string) bool {
	if x.Shown == "" {
		return printed == ""
	}
	pattern := strings.NewReplacer("…", ".*", "\n", "$(?s:.*)^").Replace(regexp.QuoteMeta(x.Shown))
	return regexp.MustCompile("(?m)^" + pattern + "$").MatchString(printed)
}
