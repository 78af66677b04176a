package config

import (
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/source"
)

// The events that a `notify` command can hear of.
const (
	Parked  = "parked"
	Waiting = "waiting"
	Done    = "done"
	Stopped = "stopped"
)

// Notify is one entry of `notify`: a command that hears of runs.
type Notify struct {
	On  []string `json:"on"`
	Run []string `json:"run"`
	// Dir is the folder of the file that has the entry. The command starts there.
	Dir string `json:"dir"`
	// Pos is the entry's file and line.
	Pos source.Pos `json:"-"`
}

// notify adds a file's commands to those of the files before it.
func (r *reader) notify(v *document.Node) {
	if !r.is(v, jsonList, "`notify`", `a list, such as [{"run": ["./tell-me"]}]`) {
		return
	}
	for _, entry := range r.elements(v, "`notify`") {
		if r.is(entry, jsonObject, "an entry of `notify`", `an object, such as {"run": ["./tell-me"]}`) {
			r.Notify = append(r.Notify, r.notifyEntry(entry))
		}
	}
	r.add("notify")
}

func (r *reader) notifyEntry(entry *document.Node) Notify {
	events := []string{Parked, Waiting, Done, Stopped}
	n := Notify{On: events, Dir: filepath.Dir(r.file().Path), Pos: r.line(entry)}
	faults := r.Failures
	for key, m := range r.members(entry, "an entry of `notify`", "on", "run") {
		if key == "run" {
			n.Run = r.words(m.value, "`run` of `notify`")
			continue
		}
		n.On = nil
		for _, event := range r.elements(m.value, "`on` of `notify`") {
			n.On = append(n.On, r.oneOf(event, "an event of `notify`", events...))
		}
		if len(n.On) == 0 && r.Failures == faults {
			r.Faultf(m.value, "`on` of `notify` is empty, so the command would never run").
				Hintf("leave `on` out to hear of every event")
		}
	}
	if len(n.Run) > 0 && n.Run[0] != "" {
		n.Run[0] = r.program(n.Run[0])
	} else if r.Failures == faults {
		r.Faultf(entry, "an entry of `notify` needs a command").Hintf(`add "run": ["PROGRAM", "ARGUMENT"]`)
	}
	n.On = slices.Compact(n.On)
	return n
}
