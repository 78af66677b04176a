package runfolder

import (
	"strconv"

	"github.com/vernier-loops/vernier/internal/address"
)

// SetupLogName names the output of the last set-up of a branch's tree, or of the run's own for "".
func SetupLogName(branch string) string { return setupName(branch) + ".log" }

// SetupUndoneName names the folder through which pass the changes that a repeated set-up made to watched files.
func SetupUndoneName(branch string) string { return setupName(branch) + "-undone" }

// SetupNotes is the file that says which checkpoints of the run's own tree hold nobody's work.
func (f Folder) SetupNotes() string { return f.Path("setup.json") }

// SetupSaved holds what was in the run's own tree where vernier put work back after a set-up.
func (f Folder) SetupSaved() string { return f.Path(SavedName + "/setup") }

// SetupIgnored holds the ignored files that a set-up of the run's own tree has changed, as they were before it.
// number counts the tree's set-ups, from 1.
func (f Folder) SetupIgnored(number int) string {
	return f.Path(SavedName, "ignored-before-setup-"+strconv.Itoa(number))
}

func setupName(branch string) string {
	if branch == "" {
		return "setup"
	}
	return "setup-" + address.Address(branch).FileName()
}

// EvalTrees holds the copies in which an eval's trials run.
func (r Root) EvalTrees(evalID string) string { return r.join("evals", evalID, TreesName) }
