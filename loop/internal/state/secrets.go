package state

import (
	"cmp"
	"slices"

	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/journal"
)

// After a resume, a value may hold a stand-in for a secret that could not be restored. Nothing may be done
// or decided with such a value, so a step that would read one is not due. All other steps go on.

// noteRead hears each value that an action is made from.
func (s *State) noteRead(value any) {
	if s.MayLackSecrets {
		s.lacking = append(s.lacking, secret.Lacking(value)...)
	}
}

// actionOrLacking returns what is due for n, or the secrets that this lacks.
func (s *State) actionOrLacking(n *node) (*Action, []journal.Secret) {
	s.lacking = nil
	a := s.action(n)
	if !s.MayLackSecrets || a == nil {
		return a, nil
	}
	if w := a.Work; w != nil {
		// A hint or a note joins a prompt, and a result goes to a Go check, without any expression.
		s.noteRead(w.Prompt)
		for _, note := range w.Notes {
			s.noteRead(note.Text)
		}
		isGo := func(c PendingCheck) bool { return c.Spec != nil && c.Spec.Func != "" }
		if w.Result != nil && slices.ContainsFunc(w.Checks, isGo) {
			s.noteRead([]any{w.Result.Text, string(w.Result.Output)})
		}
	}
	if len(s.lacking) > 0 {
		return nil, s.lacking
	}
	return a, nil
}

// LackingSecrets returns the secrets that hold steps up, and names the first such step.
// It is for a run in which nothing runs and nothing is due.
func (s *State) LackingSecrets() (reader string, all []journal.Secret) {
	for _, n := range s.live {
		_, lacking := s.actionOrLacking(n)
		if len(lacking) > 0 && reader == "" {
			reader = cmp.Or(n.address, "`returns`")
		}
		all = append(all, lacking...)
	}
	slices.SortFunc(all, func(a, b journal.Secret) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Check, b.Check))
	})
	return reader, slices.Compact(all)
}
