package view

import (
	"strings"

	"github.com/vernier-loops/vernier/journal"
)

// SettingUp says what is being done to a tree.
func SettingUp(s *journal.SetupStarted) string {
	if s.Command == "" {
		return "setting up the tree"
	}
	return "setting up the tree: " + Shorten(Line(s.Command), 200)
}

func setupEvent(r *journal.Record) (Style, string) {
	style, text := Plain, ""
	switch ended := r.SetupEnded; {
	case ended == nil:
		text = SettingUp(r.SetupStarted)
	case !ended.OK:
		why, _, _ := strings.Cut(ended.Error, "\n")
		style, text = Red, "the tree is not ready: "+why
	default:
		facts := []string{Duration(Millis(ended.DurationMs))}
		if ended.Copied > 0 {
			facts = append(facts, Count(ended.Copied, "file")+" copied")
		}
		if ended.Kept {
			facts = append(facts, "with the files of an earlier set-up")
		}
		text = "the tree is ready (" + strings.Join(facts, ", ") + ")"
		for _, warning := range ended.Warnings {
			first, _, _ := strings.Cut(warning, "\n")
			style, text = Yellow, text+"; "+first
		}
	}
	if r.Address != "" {
		text = r.Address + ": " + text
	}
	return style, text
}
