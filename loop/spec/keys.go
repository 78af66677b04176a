package spec

import "strings"

// The keys of each map in a loop file. A test holds the published schema to them.
const (
	loopKeys     = "id version summary trust input branch commit budget defaults steps finally returns $schema"
	budgetKeys   = "usd tokens time"
	repeatKeys   = "until while max feedback stall every"
	eachKeys     = "in concurrency"
	rememberKeys = "topic rule evidence"
	checkKinds   = "run assert file check"
	fileKeys     = "contains matches headings maxLines schema"

	// A step has exactly one of stepKinds.
	stepKinds  = "prompt promptFile run ask recall remember uses end steps"
	sharedKeys = "id if allowFailure "
	// limitKeys are for all that does work: agents, commands, used loops and blocks.
	limitKeys = "budget onFailure "
	workKeys  = "output contract writes artifacts outOfScope attempts timeout idle cwd rerun env"

	// defaultKeys are those that `defaults` can give, and toolKeys those that `reads: false` rules out.
	defaultKeys = "executor skills offer tools shell conversation maxWait allowFailure " + limitKeys +
		"contract writes outOfScope attempts timeout idle cwd rerun env"
	toolKeys = "shell tools offer writes"
)

func allKinds() []Kind {
	return []Kind{Agent, Command, Ask, Recall, Remember, Uses, End, Block, Repeat, Each, Parallel}
}

func (k Kind) keys() string {
	switch k {
	case Agent:
		return sharedKeys + limitKeys +
			"prompt promptFile executor skills offer tools shell reads conversation maxWait " + workKeys
	case Command:
		return sharedKeys + limitKeys + "run stdin " + workKeys
	case Ask:
		return sharedKeys + "ask edit output"
	case Recall:
		return sharedKeys + "recall"
	case Remember:
		return sharedKeys + "remember"
	case Uses:
		return sharedKeys + limitKeys + "uses with"
	case End:
		return "id if end reason"
	case Block:
		return sharedKeys + limitKeys + "steps finally parallel"
	case Repeat:
		return sharedKeys + limitKeys + "steps finally repeat"
	case Each:
		return sharedKeys + limitKeys + "steps finally each worktree onConflict"
	case Parallel:
		return sharedKeys + limitKeys + "steps finally parallel worktree onConflict"
	}
	return sharedKeys
}

// phrase names the kind in a message.
func (k Kind) phrase() string {
	switch k {
	case Agent:
		return "an agent step"
	case Command:
		return "a `run` step"
	case Ask, End:
		return "an `" + string(k) + "` step"
	case Block:
		return "a plain block"
	case Each:
		return "an `each` block"
	case Repeat, Parallel:
		return "a `" + string(k) + "` block"
	}
	return "a `" + string(k) + "` step"
}

func (k Kind) isBlock() bool { return k == Block || k == Repeat || k == Each || k == Parallel }

func has(keys, key string) bool {
	for known := range strings.FieldsSeq(keys) {
		if known == key {
			return true
		}
	}
	return false
}

func words(keys string) []string { return strings.Fields(keys) }
