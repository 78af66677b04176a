package skills

import (
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/vernier-loops/vernier/internal/source"
)

// costlyBody is about 8,000 tokens of English.
const costlyBody = 32 << 10

var siblingPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[^\w./-])\.\./([A-Za-z0-9][\w-]*)/`)
})

// Advice returns warnings about binding this skill to a step together with the skills named.
func (s *Skill) Advice(bound []string) (advice []string) {
	body, err := s.Body()
	if err != nil {
		return []string{err.Error()}
	}
	if len(body) > costlyBody {
		advice = append(advice, fmt.Sprintf("skill %q costs %s on every attempt; move detail into files "+
			"beside SKILL.md, or offer it instead of binding it", s.Name, source.Size(int64(len(body)))))
	}
	known := append([]string{s.Name}, bound...)
	for _, match := range siblingPath().FindAllStringSubmatch(body, -1) {
		if other := match[1]; !slices.Contains(known, other) {
			known = append(known, other)
			advice = append(advice, fmt.Sprintf("skill %q points to ../%s/, "+
				"which a run has only if the skill %[2]q is bound too", s.Name, other))
		}
	}
	return advice
}
