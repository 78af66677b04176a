package notify

import (
	"encoding/json"
	"errors"
	"os"
	"strings"

	"github.com/vernier-loops/vernier/internal/runfolder"
)

// receipt says that a command has had the notice of a record, and exited with 0.
type receipt struct {
	Seq     int    `json:"seq"`
	Command string `json:"command"`
}

// readReceipts passes over what it cannot read. Those notices are delivered once more.
func readReceipts(folder runfolder.Folder) map[receipt]bool {
	all := map[receipt]bool{}
	raw, _ := os.ReadFile(folder.Notified())
	for line := range strings.Lines(string(raw)) {
		var r receipt
		if json.Unmarshal([]byte(line), &r) == nil {
			all[r] = true
		}
	}
	return all
}

func addReceipt(folder runfolder.Folder, r receipt) error {
	file, err := os.OpenFile(folder.Notified(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(r), file.Close())
}
