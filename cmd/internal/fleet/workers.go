package fleet

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
)

// A worker renews its entry in the store after workerRenewal, and is taken for gone after workerSilence.
const workerRenewal, workerSilence = 20 * time.Second, time.Minute

// Worker is what a process of the pool says of itself.
type Worker struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Concurrency int    `json:"concurrency"`
	// Runs are those that it has now.
	Runs []string `json:"runs"`
	// Executors are those whose programs it has. Their logins are not tried.
	Executors []string `json:"executors"`
	// Refused is why it last handed a run on.
	Refused   string    `json:"refused,omitempty"`
	Draining  bool      `json:"draining"`
	StartedAt time.Time `json:"startedAt"`
	SeenAt    time.Time `json:"seenAt"`
}

func (p *Pool) workersPrefix() string { return "workers/" + url.QueryEscape(p.queue) + "/" }

// Workers returns those that serve the pool, by name.
func (p *Pool) Workers(ctx context.Context) ([]Worker, error) {
	objects, err := p.store.objects(ctx, p.workersPrefix())
	workers := []Worker{}
	for _, object := range objects {
		if time.Since(object.ModTime) > workerSilence || !strings.HasSuffix(object.Key, ".json") {
			continue
		}
		var w Worker
		found, err := p.store.readJSON(ctx, object.Key, &w)
		if err != nil {
			return nil, err
		}
		if found {
			workers = append(workers, w)
		}
	}
	slices.SortFunc(workers, func(a, b Worker) int { return strings.Compare(a.Name, b.Name) })
	return workers, err
}

// register keeps the worker's entry up to date, until the function that it returns deletes that.
func (w *worker) register() (unregister func(), err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.lifetime))
	key, started := w.workersPrefix()+url.QueryEscape(w.name)+".json", time.Now().UTC()
	last := w.describeSelf(started)
	if err := w.store.writeJSON(ctx, key, last); err != nil {
		cancel()
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for sleep(ctx, time.Second) {
			now := w.describeSelf(started)
			same := slices.Equal(now.Runs, last.Runs) && now.Draining == last.Draining && now.Refused == last.Refused
			if same && now.SeenAt.Sub(last.SeenAt) < workerRenewal {
				continue
			}
			if w.store.writeJSON(ctx, key, now) == nil {
				last = now
			}
		}
	}()
	return func() {
		cancel()
		<-ended
		_ = w.store.remove(context.WithoutCancel(ctx), key) // An entry that is left goes out of date.
	}, nil
}

func (w *worker) describeSelf(started time.Time) Worker {
	self := Worker{
		Name: w.name, Version: w.Project.Version, Concurrency: w.Concurrency, Executors: []string{},
		Draining: w.isDraining(), StartedAt: started, SeenAt: time.Now().UTC(),
	}
	for _, id := range slices.Sorted(maps.Keys(w.Project.Executors)) {
		if program, ok := w.Project.Executors[id].(executor.Program); ok {
			if _, err := program.Locate(); err != nil {
				continue
			}
		}
		self.Executors = append(self.Executors, id)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	self.Runs, self.Refused = slices.AppendSeq([]string{}, maps.Keys(w.assignments)), w.refused
	slices.Sort(self.Runs)
	return self
}
