package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/inbox"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Limits change a batch's budget. A nil field leaves its limit as it is, and zero lifts it.
type Limits struct {
	USD    *float64
	Tokens *int
}

// Over returns a budget with the changes.
func (l Limits) Over(budget journal.Budget) journal.Budget {
	if l.USD != nil {
		budget.USD = *l.USD
	}
	if l.Tokens != nil {
		budget.Tokens = *l.Tokens
	}
	return budget
}

// Budget returns the batch's limits.
func (b *Batch) Budget(ctx context.Context) (budget journal.Budget, err error) {
	_, err = b.pool.store.readJSON(ctx, b.key("budget.json"), &budget)
	return budget, err
}

// SetBudget changes the batch's limits, for all of its runs.
func (b *Batch) SetBudget(ctx context.Context, l Limits) error {
	if l == (Limits{}) {
		return nil
	}
	budget, err := b.Budget(ctx)
	if err != nil {
		return err
	}
	return b.pool.store.writeJSON(ctx, b.key("budget.json"), l.Over(budget))
}

// Cost is the sum of some attempts.
type Cost struct {
	// USD is the known cost, and Unpriced counts the attempts whose cost is unknown.
	USD      float64 `json:"usd"`
	Unpriced int     `json:"unpriced"`
	Tokens   int     `json:"tokens"`
	// HighestUSD is the highest known cost of one attempt.
	HighestUSD float64 `json:"highestUsd"`
	// Unreported says that an agent has finished without reporting a cost.
	Unreported bool `json:"unreported,omitempty"`
}

func costOf(r *journal.Result) Cost {
	c := Cost{Tokens: r.Usage.InputTokens + r.Usage.OutputTokens}
	if usd := r.Usage.CostUSD; usd != nil {
		c.USD, c.HighestUSD = *usd, *usd
	} else {
		c.Unpriced, c.Unreported = 1, r.Status == journal.AttemptCompleted
	}
	return c
}

func (c Cost) plus(more Cost) Cost {
	return Cost{
		USD:        c.USD + more.USD,
		Unpriced:   c.Unpriced + more.Unpriced,
		Tokens:     c.Tokens + more.Tokens,
		HighestUSD: max(c.HighestUSD, more.HighestUSD),
		Unreported: c.Unreported || more.Unreported,
	}
}

// ChargedUSD is the known cost, with each attempt of unknown cost counted at the highest known one.
func (c Cost) ChargedUSD() float64 { return c.USD + float64(c.Unpriced)*c.HighestUSD }

// Over says why a budget lets no agent start, or returns "". It counts as a run's own budget does.
func (c Cost) Over(b journal.Budget) string {
	switch {
	case b.USD > 0 && c.ChargedUSD() >= b.USD:
		return fmt.Sprintf("the batch's budget of %s is spent", amount.USD(b.USD))
	case b.USD > 0 && c.Unreported && c.HighestUSD == 0:
		return fmt.Sprintf("the batch's budget of %s cannot be held, as no agent has reported a cost; "+
			"give the executor `prices`, or lift the limit with usd=0", amount.USD(b.USD))
	case b.Tokens > 0 && c.Tokens >= b.Tokens:
		return fmt.Sprintf("the batch's budget of %d tokens is spent", b.Tokens)
	}
	return ""
}

// Cost returns what the batch's attempts have cost, with those whose work was given up or has been pruned.
func (b *Batch) Cost(ctx context.Context) (Cost, error) {
	all, err := readAllIn[charges](ctx, b.pool.store, b.key("spent/"))
	var sum charges
	for _, c := range all {
		sum.add(c)
	}
	return sum.total(), err
}

// charges are the costs of some attempts of a batch.
type charges struct {
	// Cost is the sum of those that came to their end.
	Cost
	// Interrupted has the others, by run and address, as each worker that takes the run over may record one.
	Interrupted map[string]Cost `json:"interrupted,omitempty"`
}

func chargesOf(runID string, r journal.Record) charges {
	if r.Result.Status == journal.AttemptInterrupted {
		return charges{Interrupted: map[string]Cost{runID + " " + r.Address: costOf(r.Result)}}
	}
	return charges{Cost: costOf(r.Result)}
}

func (c *charges) add(more charges) {
	c.Cost = c.plus(more.Cost)
	for attempt, cost := range more.Interrupted {
		if c.Interrupted == nil {
			c.Interrupted = map[string]Cost{}
		}
		// The worker that ran the attempt knows more of it than one that found it cut short.
		if known, has := c.Interrupted[attempt]; !has || cost.Tokens > known.Tokens || cost.USD > known.USD {
			c.Interrupted[attempt] = cost
		}
	}
}

func (c charges) total() Cost {
	total := c.Cost
	for _, attempt := range slices.Sorted(maps.Keys(c.Interrupted)) {
		total = total.plus(c.Interrupted[attempt])
	}
	return total
}

// Over says why the batch lets no agent start now, or returns "".
func (b *Batch) Over(ctx context.Context) (string, error) {
	budget, err := b.Budget(ctx)
	if err != nil || budget == (journal.Budget{}) {
		return "", err
	}
	cost, err := b.Cost(ctx)
	return cost.Over(budget), err
}

// A hold says why a batch lets one of its runs start no agent.
type hold struct {
	Batch  string `json:"batch"`
	Reason string `json:"reason"`
}

// An account is what one worker has spent on one batch. Each has a key of its own, so no write is lost.
type account struct {
	batch *Batch
	key   string

	mu      sync.Mutex
	charges charges
	// stored is the total that the store has.
	stored Cost
}

// accountOf returns this process's account for a batch.
func (p *Pool) accountOf(name string) *account {
	b := &Batch{Name: name, pool: p}
	entry, _ := p.accounts.LoadOrStore(name, &account{batch: b, key: b.key("spent/" + inbox.NewID() + ".json")})
	return entry.(*account)
}

// add stores the sum with more added. After an error, the next call stores it.
func (a *account) add(ctx context.Context, more charges) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.charges.add(more)
	total := a.charges.total()
	if total == a.stored {
		return nil
	}
	err := a.batch.pool.store.writeJSON(ctx, a.key, a.charges)
	if err == nil {
		a.stored = total
	}
	return err
}

// batchMeter charges the attempts of one assignment to its batch, and holds the run to the batch's budget.
type batchMeter struct {
	*assignment
	account *account
}

// batchMeter returns nil if the run is in no batch.
func (a *assignment) batchMeter() *batchMeter {
	name := a.local.request.Batch
	if CheckBatchName(name) != nil {
		return nil
	}
	return &batchMeter{assignment: a, account: a.accountOf(name)}
}

// meter returns d so that it charges the run's batch, if it has one.
func (a *assignment) meter(d loop.Drive) loop.Drive {
	m := a.batchMeter()
	if m == nil {
		return d
	}
	relay, onRecord, admit := d.Relay, d.OnRecord, d.Admit
	d.Relay = func(leg loop.Leg) error {
		m.charge(leg.Records...)
		return relay(leg)
	}
	d.OnRecord = func(r journal.Record) {
		m.charge(r)
		if onRecord != nil {
			onRecord(r)
		}
	}
	d.Admit = func(unheard []journal.Record) bool {
		m.charge(unheard...)
		return m.admit() && (admit == nil || admit(unheard))
	}
	return d
}

// chargeUnheard charges the results that no driver has passed on, as it was given up.
func (a *assignment) chargeUnheard() error {
	m := a.batchMeter()
	if m == nil {
		return nil
	}
	a.chargedSeq = max(a.chargedSeq, a.lastSeq)
	return journal.Scan(a.local.folder().Journal(), func(r *journal.Record) { m.charge(*r) })
}

// charge adds the results among the records, unless it has had them before.
func (m *batchMeter) charge(records ...journal.Record) {
	var more charges
	for _, r := range records {
		if r.Seq > m.chargedSeq && r.Result != nil && !r.Reused {
			more.add(chargesOf(m.id, r))
			m.chargedSeq = r.Seq
		}
	}
	if more.total() == (Cost{}) {
		return
	}
	err := m.persist(m.ctx, func() error {
		// An attempt is paid for even if the run has gone to another worker.
		err := m.account.add(context.WithoutCancel(m.ctx), more)
		more = charges{}
		return err
	})
	if err != nil {
		m.Logf("%s: its cost is not yet added to its batch's: %v", m.id, err)
	}
}

// admit reports whether the batch lets an agent start. If not, the assignment says why.
func (m *batchMeter) admit() bool {
	var reason string
	err := m.persist(m.ctx, func() (err error) {
		reason, err = m.account.batch.Over(m.ctx)
		return err
	})
	if err != nil {
		reason = "the batch's budget cannot be read: " + withoutCredentials(err.Error())
	}
	if reason != "" {
		m.held = &hold{Batch: m.account.batch.Name, Reason: reason}
	}
	return reason == ""
}
