package loop

import (
	"context"
	"slices"
)

// openQuestion is a call of Drive.Ask that has not returned.
type openQuestion struct {
	gate Gate
	// withdraw ends the call's context.
	withdraw context.CancelFunc
	// over gets one value when the call has returned: whether the person chose not to answer.
	over chan bool
}

// ask puts the oldest question to Drive.Ask, unless one is open. The answer comes back as a message.
func (d *driver) ask(ctx context.Context) {
	if d.Ask == nil || d.asking != nil || ctx.Err() != nil {
		return
	}
	gates := d.gates()
	i := slices.IndexFunc(gates, func(g Gate) bool { return g.Cause == "" && g.Seq > d.declinedUpTo })
	if i < 0 {
		return
	}
	ctx, withdraw := context.WithCancel(ctx)
	q := &openQuestion{gate: gates[i], withdraw: withdraw, over: make(chan bool, 1)}
	d.asking = q
	put := func() {
		defer withdraw()
		q.over <- !d.askUntilValid(ctx, q.gate) && ctx.Err() == nil
	}
	// Going through the observers' queue lets them first show all that led to the question.
	d.observers.later(func() {
		if d.AskEarly {
			go put()
		} else {
			put()
		}
	})
}

// awaitAnswer is for a run that has only gates left. It reports whether
// there may be more to do, or else the run is to park.
func (d *driver) awaitAnswer(ctx context.Context) bool {
	d.ask(ctx)
	if d.asking == nil {
		return d.mail.collect()
	}
	select {
	case <-d.mail.arrived:
		return true
	case declined := <-d.questionOver():
		d.closeQuestion(declined)
		// A signal at the prompt parks the run, as no work is interrupted.
		return d.mail.collect() || ctx.Err() == nil
	}
}

// askUntilValid reports whether it got an answer. It does not run in the driver's goroutine.
func (d *driver) askUntilValid(ctx context.Context, g Gate) (answered bool) {
	var refused error
	for ctx.Err() == nil {
		a := d.Ask(ctx, g, refused)
		if a == nil {
			return false
		}
		if _, refused = answerRecord(ctx, g, *a); refused == nil {
			d.mail.put(&delivery{Message: Message{Answer: a, Step: g.Address, Seen: g.Seq}})
			return true
		}
	}
	return false
}

// questionOver is the channel of the open question. With none open it is nil, and so never ready.
func (d *driver) questionOver() <-chan bool {
	if d.asking == nil {
		return nil
	}
	return d.asking.over
}

// closeQuestion notes that the call of Ask has returned.
func (d *driver) closeQuestion(declined bool) {
	d.asking = nil
	if declined {
		d.stopAsking()
	}
}

// stopAsking leaves the gates that wait now to be answered in some other way.
func (d *driver) stopAsking() {
	for _, g := range d.state.Gates() {
		d.declinedUpTo = max(d.declinedUpTo, g.Seq)
	}
	if d.asking != nil {
		d.asking.withdraw()
	}
}

// withdrawStaleQuestion withdraws a question that has been answered elsewhere. Without AskEarly
// it withdraws any question once the run moves on, as the observers cannot be called beside it.
func (d *driver) withdrawStaleQuestion() {
	if d.asking == nil || len(d.recorder.unheard) == 0 {
		return
	}
	waits := slices.ContainsFunc(d.state.Gates(), func(g Gate) bool { return g.Seq == d.asking.gate.Seq })
	if !waits || !d.AskEarly {
		d.asking.withdraw()
	}
}
