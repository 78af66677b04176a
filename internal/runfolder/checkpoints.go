package runfolder

import (
	"strconv"
	"strings"
)

// ObjectsName names, in a folder of checkpoints, the file that its run appends to.
const ObjectsName = "objects"

const sharedPrefix = "shared-"

// SharedName names, in a folder of checkpoints, a hard link to the objects of a run that this one came from.
// It counts from 1, the oldest first.
func SharedName(number int) string { return sharedPrefix + strconv.Itoa(number) }

// IsShared reports whether a name is one of those.
func IsShared(name string) bool {
	number, err := strconv.Atoi(strings.TrimPrefix(name, sharedPrefix))
	return err == nil && number > 0 && name == SharedName(number)
}
