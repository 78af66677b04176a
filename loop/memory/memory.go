// Package memory keeps the rules that `remember` steps store and `recall` steps
// read. Unlike the index of runs it cannot be rebuilt, so a store that is
// damaged or too new is reported and left as it is.
package memory

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
)

// FileName is the store's name in the folder that holds runs/.
const FileName = "memory.db"

// maxField is as much as a step's text can be.
const maxField = 1 << 20

// Rule is something that a run learned.
type Rule struct {
	// ID derives from the topic and the rule, whatever their case and spacing.
	ID       string    `json:"id"`
	Topic    string    `json:"topic"`
	Rule     string    `json:"rule"`
	Evidence string    `json:"evidence,omitempty"`
	RunID    string    `json:"runId,omitempty"`
	At       time.Time `json:"at"`
}

// Store is a file of rules. Each call opens it briefly, so many processes may share it.
type Store struct{ path string }

// At returns the store in a file, which the first rule creates. It does no I/O.
func At(path string) *Store { return &Store{path} }

// Remember stores a rule, and returns it with its ID and its time. If the store
// has the rule already, nothing changes and the earlier one is returned.
func (s *Store) Remember(r Rule) (Rule, error) {
	r, err := r.complete()
	if err != nil {
		return Rule{}, err
	}
	err = s.update(func(rules []Rule) (add, remove []Rule, err error) {
		if i := slices.IndexFunc(rules, func(old Rule) bool { return old.ID == r.ID }); i >= 0 {
			r = rules[i]
			return nil, nil, nil
		}
		return []Rule{r}, nil, nil
	})
	return r, err
}

// Recall returns up to limit rules, or all if it is 0: first those of the same
// topic, then those that share a word with it, each best first by BM25.
func (s *Store) Recall(topic string, limit int) ([]Rule, error) {
	rules, err := s.List()
	if err != nil {
		return nil, err
	}
	rules = rank(rules, topic)
	if limit > 0 {
		rules = rules[:min(limit, len(rules))]
	}
	return rules, nil
}

// List returns every rule, newest first.
func (s *Store) List() ([]Rule, error) {
	rules, err := s.view()
	slices.SortFunc(rules, func(a, b Rule) int { return cmp.Or(b.At.Compare(a.At), cmp.Compare(a.ID, b.ID)) })
	return rules, err
}

// ErrNoRule is wrapped by the error about an id that names no rule, or several.
var ErrNoRule = errors.New("no single rule has the id")

// Remove deletes the rules with these ids or unique prefixes of them, all or none, and returns them.
func (s *Store) Remove(ids ...string) (removed []Rule, err error) {
	err = s.update(func(rules []Rule) (_, _ []Rule, err error) {
		for _, id := range ids {
			r, err := find(rules, id)
			if err != nil {
				return nil, nil, err
			}
			if !slices.Contains(removed, r) {
				removed = append(removed, r)
			}
		}
		return nil, removed, nil
	})
	if err != nil {
		return nil, err
	}
	return removed, nil
}

func find(rules []Rule, id string) (Rule, error) {
	var all []string
	var matches []Rule
	for _, r := range rules {
		all = append(all, r.ID)
		if id != "" && strings.HasPrefix(r.ID, id) {
			matches = append(matches, r)
		}
	}
	switch len(matches) {
	case 0:
		return Rule{}, fmt.Errorf("%w %q; %s",
			ErrNoRule, id, cmp.Or(suggest.DidYouMean(id, all), "`vernier memory` lists them"))
	case 1:
		return matches[0], nil
	}
	return Rule{}, fmt.Errorf("%w %q: %d begin with it; give more of it", ErrNoRule, id, len(matches))
}

// complete checks r, and gives it its ID and, if it has none, its time.
func (r Rule) complete() (Rule, error) {
	for _, field := range []struct {
		name string
		text *string
	}{{"topic", &r.Topic}, {"rule", &r.Rule}, {"evidence", &r.Evidence}, {"runId", &r.RunID}} {
		*field.text = strings.TrimSpace(strings.ToValidUTF8(*field.text, "\ufffd"))
		if size := int64(len(*field.text)); size > maxField {
			return r, fmt.Errorf("the %s is %s, over the limit of %s",
				field.name, source.Size(size), source.Size(maxField))
		}
	}
	if r.Topic == "" {
		return r, errors.New("the topic is empty, so the rule could never be recalled")
	}
	if r.Rule == "" {
		return r, errors.New("the rule is empty")
	}
	digest := sha256.Sum256([]byte(canonical(r.Topic) + "\n" + canonical(r.Rule)))
	if r.At.IsZero() {
		r.At = time.Now()
	}
	r.ID, r.At = hex.EncodeToString(digest[:8]), r.At.UTC().Truncate(time.Millisecond)
	return r, nil
}
