package spec

import "strings"

// The keys of each map in a loop file. A test holds the published schema to them.
const (
	loopKeys     = "id version summary trust input budget steps finally returns $schema"
	budgetKeys   = "usd tokens time"
	repeatKeys   = "until while max feedback"
	eachKeys     = "in concurrency"
	rememberKeys = "topic rule evidence"
	checkKinds   = "run assert file check"
	fileKeys     = "contains matches headings maxLines schema"

	// A step has exactly one of stepKinds.
	stepKinds  = "prompt promptFile run ask recall remember uses steps"
	sharedKeys = "id if allowFailure "
	workKeys   = "output contract writes outOfScope attempts timeout cwd rerun env"
)

func allKinds() []Kind {
	return []Kind{Agent, Command, Ask, Recall, Remember, Uses, Block, Repeat, Each, Parallel}
}

func (k Kind) keys() string {
	switch k {
	case Agent:
		return sharedKeys + "prompt promptFile executor skills offer tools shell reads conversation maxWait " + workKeys
	case Command:
		return sharedKeys + "run stdin " + workKeys
	case Ask:
		return sharedKeys + "ask output"
	case Recall:
		return sharedKeys + "recall"
	case Remember:
		return sharedKeys + "remember"
	case Uses:
		return sharedKeys + "uses with"
	case Block:
		return sharedKeys + "steps finally parallel"
	case Repeat:
		return sharedKeys + "steps finally repeat"
	case Each:
		return sharedKeys + "steps finally each worktree"
	case Parallel:
		return sharedKeys + "steps finally parallel worktree"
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
	case Ask:
		return "an `ask` step"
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
