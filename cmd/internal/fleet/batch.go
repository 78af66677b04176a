package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/inbox"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
)

const batchFormat = 1

// Missing is the status of a batch's run that neither Temporal nor the store has.
const Missing journal.Status = "missing"

// Batch is a named set of runs of one loop. The store holds it, so it outlasts Temporal's memory of them.
type Batch struct {
	Format    int       `json:"format"`
	Name      string    `json:"name"`
	Loop      string    `json:"loop"`
	CreatedAt time.Time `json:"createdAt"`
	// Seed keeps the ids of its runs apart from those of other batches.
	Seed string `json:"seed"`

	pool *Pool
}

// A batchPart lists the runs that one submit adds to a batch. It is stored before they are queued.
type batchPart struct {
	Runs []batchRun `json:"runs"`
	Push bool       `json:"push,omitempty"`
	// Queued counts those, from the first, that Temporal is known to have taken.
	Queued int `json:"queued"`
}

type batchRun struct {
	RunID      string              `json:"runId"`
	Repository *journal.Repository `json:"repository"`

	push, queued bool
}

var batchName = regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`)

// CheckBatchName refuses a name that would not be the same key in every store.
func CheckBatchName(name string) error {
	if len(name) > 64 || !batchName.MatchString(name) {
		return fmt.Errorf("%.80q is no name for a batch: it has up to 64 lower-case letters and digits, "+
			"with single dots, dashes or underscores between them", name)
	}
	return nil
}

func (p *Pool) batchesKey() string { return "batches/for-" + url.QueryEscape(p.queue) + "/" }

func (b *Batch) key(name string) string { return b.pool.batchesKey() + b.Name + "/" + name }

// readBatch returns a batch, or nil.
func (p *Pool) readBatch(ctx context.Context, name string) (*Batch, error) {
	if err := CheckBatchName(name); err != nil {
		return nil, err
	}
	b := &Batch{Name: name, pool: p}
	if found, err := p.store.readJSON(ctx, b.key("batch.json"), b); !found {
		return nil, err
	}
	if b.Format != batchFormat {
		return nil, fmt.Errorf("batch %s is stored in format %d, and this vernier-fleet reads format %d; upgrade it",
			name, b.Format, batchFormat)
	}
	return b, nil
}

// Batches returns the names of the pool's batches.
func (p *Pool) Batches(ctx context.Context) ([]string, error) {
	return p.store.namesIn(ctx, p.batchesKey())
}

// FindBatch returns the batch of that name.
func (p *Pool) FindBatch(ctx context.Context, name string) (*Batch, error) {
	if CheckBatchName(name) == nil {
		if b, err := p.readBatch(ctx, name); b != nil || err != nil {
			return b, err
		}
	}
	names, err := p.Batches(ctx)
	if err != nil {
		return nil, err
	}
	advice := "`vernier-fleet submit LOOP --batch FILE --name BATCH` makes one"
	if len(names) > 0 {
		known := "its batches: " + strings.Join(names[:min(len(names), 20)], ", ")
		advice = strings.TrimSpace(suggest.DidYouMean(name, names) + " " + known)
	}
	return nil, fmt.Errorf("pool %q has no batch %.80q\n%s", p.queue, name, advice)
}

// createBatch stores a batch, and returns it. If another submit has just made one of that name, it returns that.
func (p *Pool) createBatch(ctx context.Context, name, loopID string) (*Batch, error) {
	b := &Batch{Format: batchFormat, Name: name, Loop: loopID, CreatedAt: time.Now().UTC(), Seed: rand.Text(), pool: p}
	if err := p.store.createJSON(ctx, b.key("batch.json"), b); err != nil {
		return nil, err
	}
	b, err := p.FindBatch(ctx, name)
	if err != nil {
		return nil, err
	}
	// Only this way of writing syncs a folder store.
	return b, errors.Join(b.checkLoop(loopID), p.store.writeJSON(ctx, b.key("batch.json"), b))
}

func (b *Batch) checkLoop(loopID string) error {
	if b.Loop != loopID {
		return fmt.Errorf("batch %s is of the loop %s, not %s; choose another --name", b.Name, b.Loop, loopID)
	}
	return nil
}

// runIDs returns the id of each job's run. A line has the same one in every submit, so Temporal takes it once.
func (b *Batch) runIDs(jobs []Job) ([]string, error) {
	ids, seen := make([]string, len(jobs)), map[[sha256.Size]byte]int{}
	for i, job := range jobs {
		// Read and written again, the input has no spaces, and its keys are in order.
		var input any
		decoder := json.NewDecoder(bytes.NewReader(job.given))
		decoder.UseNumber()
		if err := decoder.Decode(&input); err != nil {
			return nil, err
		}
		text, err := json.Marshal([]any{b.Seed, job.Target.URL, job.Target.Ref, input})
		if err != nil {
			return nil, err
		}
		line := sha256.Sum256(text)
		seen[line]++
		sum := sha256.Sum256(fmt.Appendf(nil, "%x %d", line, seen[line]))
		ids[i] = fmt.Sprintf("%s-%s-%x", b.Loop, b.CreatedAt.Format("20060102150405"), sum[:7])
	}
	return ids, nil
}

// members returns the batch's runs, in the order of their submission.
func (b *Batch) members(ctx context.Context) (members []batchRun, err error) {
	parts, err := readAllIn[batchPart](ctx, b.pool.store, b.key("runs/"))
	index := map[string]int{}
	for _, part := range parts {
		for i, r := range part.Runs {
			r.push, r.queued = part.Push, i < part.Queued
			if at, known := index[r.RunID]; !known {
				index[r.RunID], members = len(members), append(members, r)
			} else if !members[at].queued {
				members[at] = r
			}
		}
	}
	return members, err
}

// Runs returns the batch's runs as they are now, each with its Result.
func (b *Batch) Runs(ctx context.Context) ([]*Run, error) {
	members, err := b.members(ctx)
	if err != nil {
		return nil, err
	}
	runs := make([]*Run, len(members))
	return runs, inParallel(ctx, len(members), func(ctx context.Context, i int) error {
		m := members[i]
		r, err := b.pool.describe(ctx, m.RunID)
		switch {
		case errors.Is(err, errUnknown):
			r, err = &Run{RunID: m.RunID, LoopID: b.Loop, Status: Missing, Repository: m.Repository}, nil
			r.Problem = "neither Temporal nor the store still has it"
			if !m.queued {
				r.Problem = "its submit was cut short; the same submit queues it"
			}
		case r == nil:
			return err
		case err == nil && r.Status != Queued:
			err = b.pool.Complete(ctx, r)
		}
		// One that a bucket's expiry has taken must not hide the others.
		if errors.Is(err, errMissing) && r.Status.Finished() {
			r.Status, r.Problem, err = Missing, "the store no longer has it", nil
		}
		r.Batch, r.Repository, r.toPush = b.Name, m.Repository, m.push
		r.Cause = r.cause()
		runs[i] = r
		return err
	})
}

// Submitted says what a submit has done to a batch.
type Submitted struct {
	*Batch
	// Queued counts the lines that it queued, and Had those that the batch had already.
	Queued, Had int
	// OtherPush counts those of Had that were submitted with --push where this was without, or the reverse.
	OtherPush int
	// Last is the id of the last run that it queued.
	Last string
}

// SubmitBatch is Submit for the jobs that a batch lacks. It makes the batch if need be, and sets its budget.
// With an error, the result says how far it came.
func (p *Pool) SubmitBatch(ctx context.Context, name string, s Submission, limits Limits) (done Submitted, err error) {
	if done.Batch, err = p.readBatch(ctx, name); err != nil {
		return done, err
	}
	var ids []string
	if done.Batch != nil {
		if err := done.checkLoop(s.Plan.Loop.ID); err != nil {
			return done, err
		}
		if s.Jobs, ids, err = done.lacking(ctx, s); err != nil {
			return done, err
		}
	}
	repositories, err := resolveAll(ctx, s.Jobs)
	if err != nil {
		return done, err
	}
	if done.Batch == nil {
		if done.Batch, err = p.createBatch(ctx, name, s.Plan.Loop.ID); err != nil {
			return done, err
		}
		if ids, err = done.runIDs(s.Jobs); err != nil {
			return done, err
		}
	}
	if err := done.SetBudget(ctx, limits); err != nil || len(ids) == 0 {
		return done, err
	}
	states, err := p.putRequests(ctx, s, name, ids, repositories)
	if err != nil {
		return done, err
	}
	err = done.queue(ctx, ids, states, s.Push)
	return done, err
}

// lacking returns the jobs that were never queued, with their ids, and counts the others.
func (d *Submitted) lacking(ctx context.Context, s Submission) (jobs []Job, ids []string, err error) {
	all, err := d.runIDs(s.Jobs)
	if err != nil {
		return nil, nil, err
	}
	members, err := d.members(ctx)
	if err != nil {
		return nil, nil, err
	}
	// A submit that was killed has not said which of its runs it queued.
	err = inParallel(ctx, len(members), func(ctx context.Context, i int) error {
		if members[i].queued {
			return nil
		}
		_, err := d.pool.describe(ctx, members[i].RunID)
		members[i].queued = err == nil
		if errors.Is(err, errUnknown) {
			return nil
		}
		return err
	})
	had := map[string]batchRun{}
	for _, m := range members {
		had[m.RunID] = m
	}
	for i, id := range all {
		if !had[id].queued {
			jobs, ids = append(jobs, s.Jobs[i]), append(ids, id)
			continue
		}
		d.Had++
		if had[id].push != s.Push {
			d.OtherPush++
		}
	}
	return jobs, ids, err
}

// queue adds runs to the batch, and starts them in order.
func (d *Submitted) queue(ctx context.Context, ids []string, states []workflowState, push bool) (err error) {
	part, key := batchPart{Push: push}, d.key("runs/"+inbox.NewID()+".json")
	for i, id := range ids {
		part.Runs = append(part.Runs, batchRun{RunID: id, Repository: states[i].Repository})
	}
	if err := d.pool.store.writeJSON(ctx, key, part); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.pool.store.writeJSON(context.WithoutCancel(ctx), key, part)) }()
	for i, id := range ids {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		switch _, err := d.pool.start(ctx, id, states[i]); {
		case errors.Is(err, errIDTaken):
			// Another submit of the batch is under way.
			d.Had++
		case err != nil:
			return err
		default:
			d.Queued, d.Last = d.Queued+1, id
		}
		part.Queued++
	}
	return nil
}
