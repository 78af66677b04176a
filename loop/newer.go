package loop

import (
	"encoding/json"
	"fmt"

	"github.com/vernier-loops/vernier/journal"
)

// A later version of vernier may write records of types that this one does not know. They are passed over.

// perhapsTooNew explains a record that does not follow, if one of an unknown type came before it.
func (r *Run) perhapsTooNew(err error, before []journal.Record) error {
	for i := range before {
		if !before[i].Known() {
			return fmt.Errorf("%w\n%w", err, r.needsUpgrade(&before[i]))
		}
	}
	return err
}

// mayDrive refuses a run with an unknown record that is marked as one which a driver must understand.
func (r *Run) mayDrive(records []journal.Record) error {
	for i := range records {
		if records[i].Known() {
			continue
		}
		var marks struct {
			Required bool `json:"required"`
		}
		raw, err := json.Marshal(records[i])
		if err == nil && json.Unmarshal(raw, &marks) == nil && marks.Required {
			return r.needsUpgrade(&records[i])
		}
	}
	return nil
}

func (r *Run) needsUpgrade(unknown *journal.Record) error {
	return fmt.Errorf("a later version of vernier wrote record %d of run %s, and this one does not know its type, %q; "+
		"upgrade vernier to go on with the run", unknown.Seq, r.ID(), unknown.Type)
}
