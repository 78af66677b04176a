package app

import (
	"errors"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Mend says how a resume puts right what went wrong, at no cost for the work that is done.
type Mend struct {
	// Reload takes today's loop, prompts and skills. Recheck runs an escalated attempt's checks again.
	Reload, Recheck bool
}

// Apply adds m to what a resume asks for. Only a reload needs the config.
func (m Mend) Apply(c *config.Config, o *loop.Resume) error {
	if m.Reload {
		o.Reload = c.Loop
	}
	if !m.Recheck {
		return nil
	}
	if o.Answer != nil {
		return errors.New("--recheck runs only the checks again, and --retry the whole step; choose one")
	}
	o.Answer = &journal.Answer{Verdict: journal.Recheck}
	return nil
}

// PlanFailed plans a new run that does again what a finished one failed at, with today's loop. Start starts it.
func PlanFailed(c *config.Config, ref string, o loop.Redo) (*loop.Plan, error) {
	o.Load = c.Loop
	return c.Project.PlanRedo(ref, o)
}
