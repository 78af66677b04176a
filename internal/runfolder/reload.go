package runfolder

import (
	"fmt"
	"net/url"
	"os"
	"strings"
)

// LoopsName names the folder of the loops that `reload` records have pinned. It lies outside `pinned`,
// which the runs of a pool's batch share.
const LoopsName = "reloaded"

// ReloadedLoopName is the path, in a run's folder, of the loop that a `reload` record has pinned.
func ReloadedLoopName(digest string) string {
	return LoopsName + "/" + url.PathEscape(strings.TrimPrefix(digest, "sha256:")) + ".json"
}

// CheckPrefix begins the name of the file with what a check printed. prefix is the attempt's, number counts its
// checks from 1, and rechecks the times that a person has had them run again.
func CheckPrefix(prefix string, number, rechecks int) string {
	if rechecks > 0 {
		prefix = fmt.Sprintf("%s-recheck%d", prefix, rechecks)
	}
	return fmt.Sprintf("%s-check%d", prefix, number)
}

// SuccessorFile names the run that has gone on in this one's tree, to do again what this one failed at.
func (f Folder) SuccessorFile() string { return f.Path("successor") }

// Successor returns the id in that file, unless there is no such run any more.
func (f Folder) Successor() string {
	raw, _ := os.ReadFile(f.SuccessorFile()) // Most runs have none.
	id := strings.TrimSpace(string(raw))
	if _, err := os.Stat(f.Root().Run(id).Journal()); id == "" || err != nil {
		return ""
	}
	return id
}
