package loop

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/journal"
)

// receive deals with every message that waits. A refusal goes back at once,
// and an acceptance after the next commit, when its records are durable.
func (d *driver) receive() error {
	defer d.withdrawStaleQuestion()
	for !d.ended {
		m := d.mail.next()
		if m == nil {
			break
		}
		if receipt, recorded := d.receipts[m.id]; recorded {
			// An earlier driver was killed between its record and its reply.
			d.accepted = append(d.accepted, acceptance{m, receipt})
			continue
		}
		act, receipt, refused := d.consider(m)
		if refused != nil {
			m.answer(Receipt{}, refused)
			continue
		}
		d.accepted = append(d.accepted, acceptance{m, receipt})
		if err := act(); err != nil {
			return err
		}
	}
	return nil
}

// acceptance is a reply that waits for a commit.
type acceptance struct {
	*delivery
	receipt Receipt
}

// consider checks a message, and changes nothing. Calling act carries it out.
// Each record that act appends must carry the message's id, so that no later driver takes it again.
func (d *driver) consider(m *delivery) (act func() error, receipt Receipt, refused error) {
	endsWaits := m.Now || len(m.Executors) > 0
	kinds := []bool{m.Cancel, m.Pause, m.Answer != nil, m.Note != nil, endsWaits}
	kinds = slices.DeleteFunc(kinds, func(is bool) bool { return !is })
	switch {
	case len(kinds) != 1:
	case endsWaits:
		act, refused = d.considerEndingWaits(m)
		return act, receipt, refused
	case m.Note != nil:
		return d.considerNote(m)
	case m.Cancel:
		return func() error { return d.stop(cancelSummary, m.id) }, receipt, nil
	case m.Pause:
		return func() error { d.pause(m.id); return nil }, receipt, nil
	default:
		return d.considerAnswer(m)
	}
	return nil, receipt, errors.New("a message must be one of a cancel, a pause, an answer, a note " +
		"and the end of a wait; if it comes from a newer vernier, interrupt the run and resume it with that")
}

// pause starts no more attempts. The run's status record tells of it.
func (d *driver) pause(messageID string) {
	d.paused, d.pausedBy = true, messageID
	d.stopAsking()
}

func (d *driver) considerAnswer(m *delivery) (act func() error, receipt Receipt, refused error) {
	if m.Seen == 0 {
		return nil, receipt, errors.New("an answer needs Seen: the Seq of the gate that it is meant for")
	}
	if len(d.state.Gates()) == 0 {
		return nil, receipt, gateGone(fmt.Sprintf("run %s has moved on, and none of its steps waits any more, "+
			"so the answer was not recorded", d.ID()))
	}
	records, err := d.answers(Resume{Answer: m.Answer, Step: m.Step, All: m.All, Seen: m.Seen})
	if err != nil {
		return nil, receipt, err
	}
	for _, record := range records {
		receipt.Answered = append(receipt.Answered, record.Address)
	}
	if m.Rollback {
		if err := d.mayRollBack(receipt.Answered); err != nil {
			return nil, receipt, err
		}
	}
	receipt.Warning = d.noteUnchecked(records)
	return func() error {
		if m.Rollback && m.Answer.Verdict != journal.Approve {
			answered := func(address string) bool { return slices.Contains(receipt.Answered, address) }
			if err := d.requestRollbacks(answered); err != nil {
				return err
			}
		}
		return d.appendFor(m, records)
	}, receipt, nil
}

// mayRollBack refuses to put files back in a tree where other steps are at work, which would get the blame.
func (d *driver) mayRollBack(gates []string) error {
	for _, gate := range gates {
		tree, _ := d.state.TreeOf(gate)
		for _, other := range d.state.InFlight() {
			if theirs, _ := d.state.TreeOf(other); theirs.Address == tree.Address {
				return fmt.Errorf("%s cannot be rolled back while %s works in the same tree\n"+
					"answer without --rollback, or wait until the run has parked", gate, other)
			}
		}
	}
	return nil
}

// appendFor appends the records of a message that lets steps go on.
func (d *driver) appendFor(m *delivery, records []journal.Record) error {
	// The person may have edited files before they sent it.
	d.trees.forget()
	for i := range records {
		records[i].Message = m.id
		if err := d.appendAfterEdits(&records[i]); err != nil {
			return err
		}
	}
	return nil
}
