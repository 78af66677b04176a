package loop

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// secrets returns those that a run of a loop can meet. listed adds to the project's own list.
func (p *Project) secrets(l *spec.Loop, listed []string) *secret.Set {
	return secret.New(slices.Concat(p.Secrets, listed), slices.Concat(os.Environ(), p.ExtraEnv, fixedEnv(l)))
}

// fixedEnv returns the KEY=value pairs that a loop gives its steps.
func fixedEnv(l *spec.Loop) (environ []string) {
	walkLoop(l, func(_ string, _ int, step *spec.Step) {
		for _, v := range step.Env {
			// A value that the run computes could not be restored after a resume.
			if v.Value.Static() {
				environ = append(environ, v.Name+"="+v.Value.Preview(spec.Env{}))
			}
		}
	})
	return environ
}

// noteReloadedSecrets adds those of the loop that a record has reloaded. No job runs then.
func (r *Run) noteReloadedSecrets(record *journal.Record) {
	if record.Reload != nil {
		r.recorder.secrets = r.recorder.secrets.With(fixedEnv(r.loop))
	}
}

// SecretsOf returns the secrets of a stored run, as far as this process has their values.
// Its Mask method is for showing what the run keeps exact, such as a patch.
func (p *Project) SecretsOf(ref string) (*secret.Set, error) {
	r, _, err := p.readWithoutAnswers(ref)
	if err != nil {
		return nil, err
	}
	return r.recorder.secrets, nil
}

// Output returns the loop's `returns` of a stored run as Drive does: exact, as far as this process has its secrets.
func (p *Project) Output(ref string) (json.RawMessage, error) {
	r, _, err := p.readWithoutAnswers(ref)
	if err != nil {
		return nil, err
	}
	return r.result(false).Output, nil
}

// restoring is what a run needs to put the values back into its records.
type restoring struct {
	// replaced are the secrets that a person has let others take the place of, the oldest first.
	replaced []journal.Replaced
	// approved says that this resume does so for those that the run is parked on, and added holds them.
	approved bool
	added    []journal.Replaced
	// parkedAt is the number of the last status record.
	parkedAt int
}

// findSecrets prepares to fold the records of a stored run.
func (r *Run) findSecrets(records []journal.Record) {
	secrets := r.project.secrets(r.loop, secret.Listed(records))
	r.recorder.secrets, r.restoring.replaced, r.restoring.added = secrets, nil, nil
	var parkedOn []journal.Secret
	for i := range records {
		switch record := &records[i]; {
		case record.Outcome != nil:
			parkedOn = record.Outcome.Secrets
		case record.Resumed != nil:
			parkedOn = nil
			r.restoring.replaced = append(r.restoring.replaced, record.Resumed.Secrets...)
		}
	}
	for _, lacking := range parkedOn {
		if r.restoring.approved && !secrets.Has(lacking) {
			by := journal.Replaced{Secret: lacking, Now: secrets.Check(lacking.Name)}
			r.restoring.added = append(r.restoring.added, by)
		}
	}
	r.restoring.replaced = append(r.restoring.replaced, r.restoring.added...)
}

// restore returns a record with its secrets whole, which is how the state takes it.
func (r *Run) restore(record *journal.Record) *journal.Record {
	if record.Outcome != nil {
		r.restoring.parkedAt = record.Seq
	}
	if len(record.Masks) == 0 {
		return record
	}
	secrets := r.recorder.secrets
	if slices.ContainsFunc(record.Masks, func(m journal.Mask) bool { return !secrets.Has(m.Secret) }) {
		r.state.MayLackSecrets = true
	}
	return new(secrets.Restore(*record, r.restoring.replaced))
}

// mask takes the secrets out of a result, but for those in the loop's `returns`.
func (r *Run) mask(result *Result) {
	secrets := r.recorder.secrets
	result.Decision.Summary = secrets.Mask(result.Decision.Summary)
	result.CommitMessage = secrets.Mask(result.CommitMessage)
	if end := result.Decision.End; end != nil {
		result.Decision.End = &journal.End{Status: end.Status, Reason: secrets.Mask(end.Reason)}
	}
	result.Warnings = slices.Clone(result.Warnings)
	for i, warning := range result.Warnings {
		result.Warnings[i] = secrets.Mask(warning)
	}
	if secret.Lacking(string(result.Output)) != nil {
		result.Output = secrets.MaskJSON(result.Output)
	}
}

// gates returns what waits for a person, as they are to see it.
func (r *Run) gates() []Gate {
	gates := r.state.Gates()
	if r.parkedOnSecrets() {
		gates = append(gates, Gate{
			Seq: r.restoring.parkedAt, Cause: journal.CauseSecret, Summary: r.state.Outcome.Summary,
			Verdicts: []journal.Verdict{journal.Approve, journal.TryAgain, journal.Reject},
		})
	}
	for i := range gates {
		gates[i].Summary = r.recorder.secrets.Mask(gates[i].Summary)
	}
	return gates
}

func (r *Run) parkedOnSecrets() bool {
	return r.state.Outcome != nil && len(r.state.Outcome.Secrets) > 0
}

// answerSecrets returns the records of an answer to a run that is parked on secrets. No step has that gate,
// so a retry needs no record, and the `resumed` record tells of an approval.
func (r *Run) answerSecrets(o Resume) ([]journal.Record, error) {
	switch {
	case o.Seen != 0 && o.Seen < r.restoring.parkedAt:
		return nil, gateGone(fmt.Sprintf("the run has moved on since you looked, so the answer was not recorded\n"+
			"`vernier show %s` says what it waits for", r.ID()))
	case o.Step != "":
		return nil, gateGone(fmt.Sprintf("no step %q is waiting; the run as a whole waits for a secret", o.Step))
	case o.Answer.Output != nil:
		return nil, errors.New("the run waits for a secret, and takes no input: set the variable instead")
	case o.Answer.Verdict != journal.Reject:
		return nil, nil
	}
	stop := state.Stop(strings.TrimSuffix("the run was rejected: "+o.Answer.Note, ": "))
	stop.Decision.Cause = journal.CauseRejected
	return []journal.Record{*stop}, nil
}

// parkOnSecrets leaves a run whose next step reads a secret that cannot be restored.
func (d *driver) parkOnSecrets(reader string, lacking []journal.Secret) error {
	summary := fmt.Sprintf("%s needs the value that %s", reader, d.recorder.describeLacking(lacking))
	switch {
	case d.state.Stopping():
		return actionError{errors.New(summary)}
	case d.state.Meta.NoPark:
		return d.stop(summary, "")
	}
	d.ended = true
	outcome := &journal.Outcome{Status: journal.NeedsHuman, Summary: summary, Secrets: lacking}
	return d.append(&journal.Record{Type: journal.TypeStatus, Message: d.pausedBy, Outcome: outcome})
}

// describeLacking ends a sentence that begins "... the value that".
func (c *recorder) describeLacking(lacking []journal.Secret) string {
	var parts []string
	for _, s := range lacking {
		now := "has changed since"
		if c.secrets.Check(s.Name) == "" {
			now = "is not set now"
		}
		parts = append(parts, fmt.Sprintf("%s had earlier in the run, and %[1]s %s", s.Name, now))
	}
	return strings.Join(slices.Compact(parts), "; also the value that ")
}

// checkInputSecrets refuses an input that comes from a stored run, and holds a secret that cannot be restored.
func (pl *Plan) checkInputSecrets() (ok bool) {
	lacking := secret.Lacking(string(pl.options.Input))
	if len(lacking) > 0 {
		pl.fault(fmt.Errorf("the run's input holds the value that %s had then, and it has another now, or none\n"+
			"set %[1]s to that value, or start the loop anew", lacking[0].Name))
	}
	return len(lacking) == 0
}
