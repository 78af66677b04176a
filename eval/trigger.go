package eval

import "slices"

// shouldLoad reports whether the case is one for which a skill should load.
func (c evalCase) shouldLoad(skill string) bool {
	return !c.Control && (c.Skill == "" || c.Skill == skill)
}

// scoreTrigger has a scored trial pass if it loaded the design's Trigger just where its case calls for that.
func (d *design) scoreTrigger(o Outcome) Outcome {
	if d.Trigger == "" || !o.Result.Scored() {
		return o
	}
	switch loaded := slices.Contains(o.Loaded, d.Trigger); {
	case loaded == d.caseOf(o.Trial).shouldLoad(d.Trigger):
		o.Result, o.Why = Passed, ""
	case loaded:
		o.Result, o.Why = Failed, "the agent loaded the skill, and should not have"
	default:
		o.Result, o.Why = Failed, "the agent should have loaded the skill, and did not"
	}
	return o
}
