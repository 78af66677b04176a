package runfolder

import (
	"fmt"
	"net/url"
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
