// Package notify tells the config's `notify` commands when a run parks, waits or ends.
//
// Notices follow from the journal alone, and a list in the run's folder says which have been delivered.
// So whoever takes the run next delivers those that a kill has kept back.
package notify

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// patience is how long Close waits for the commands, and how long a question at the terminal waits for an answer
// before the run counts as parked.
const patience = 5 * time.Second

// Notifier serves one drive of one run. Only Close waits for a command.
type Notifier struct {
	// OnWorker, set before any call, says that the commands are those of a pool's worker.
	OnWorker bool

	commands []*command
	warn     func(string)
	patience time.Duration

	// mu guards what follows, and the fields of the commands that say so.
	mu      sync.Mutex
	folder  runfolder.Folder
	tracker tracker
	// pinned has the commands that the run began with, and delivered the notices that earlier drivers got through.
	pinned    []pin
	delivered map[receipt]bool
	warned    map[string]bool

	// unordered is closed when no notice is to wait for the one before it any longer.
	unordered         chan struct{}
	starting, running sync.WaitGroup
	closing           sync.Once
}

// New returns a Notifier. warn hears of each command that fails, from any goroutine.
func New(entries []config.Notify, warn func(message string)) *Notifier {
	n := &Notifier{warn: warn, patience: patience, warned: map[string]bool{}, unordered: make(chan struct{})}
	for _, entry := range entries {
		n.commands = append(n.commands, newCommand(entry))
	}
	return n
}

// Begin is for a run that this process holds and is about to drive. It pins the commands of a new run,
// and delivers what earlier drivers have not.
func (n *Notifier) Begin(runDir string) {
	folder := runfolder.Folder(runDir)
	if len(n.commands) == 0 && len(readPins(folder)) == 0 {
		return
	}
	records, err := journal.Read(folder.Journal())
	if err == nil && !n.OnWorker && n.serves(records) && !slices.ContainsFunc(records, ranAStep) {
		err = n.pin(folder)
	}
	if err != nil {
		n.warn("nobody may be notified of this run: " + err.Error())
	}
	n.Past(runDir, records)
}

// serves leaves out trials, and the copy of a pool's run that has been pulled.
func (n *Notifier) serves(records []journal.Record) bool {
	if len(records) == 0 || records[0].Meta == nil {
		return false
	}
	return records[0].Meta.Trial == nil && (n.OnWorker || records[0].Meta.Repository == nil)
}

func ranAStep(r journal.Record) bool { return r.Started != nil && !r.Reused }

// Past hears the records of earlier drivers, unless Begin has read them.
func (n *Notifier) Past(runDir string, records []journal.Record) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.folder != "" || !n.serves(records) {
		return
	}
	folder := runfolder.Folder(runDir)
	if n.pinned = readPins(folder); len(n.commands)+len(n.pinned) == 0 {
		return
	}
	n.folder, n.delivered = folder, readReceipts(folder)
	for i := range records {
		n.hear(&records[i])
	}
	n.warnOfChanges()
}

// Record hears a record that is durable.
func (n *Notifier) Record(r journal.Record) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.folder != "" {
		n.hear(&r)
	}
}

func (n *Notifier) hear(r *journal.Record) {
	if due := n.tracker.add(r); due != nil {
		n.send(*due)
	}
}

// Asking is for a question that is put to a person at the terminal. If stop is not called soon,
// nobody is there, and the run is as good as parked.
func (n *Notifier) Asking(g loop.Gate) (stop func()) {
	over := false
	timer := time.AfterFunc(n.patience, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.folder != "" && !over {
			n.send(n.tracker.notice(config.Parked, g.Seq, time.Now(), g.Summary))
		}
	})
	return func() {
		timer.Stop()
		n.mu.Lock()
		defer n.mu.Unlock()
		over = true
	}
}

// Failed is for a run that vernier itself cannot go on with, as on a full disk. It needs a person too.
func (n *Notifier) Failed(why string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	// On a pool, another worker takes the run.
	if n.folder != "" && !n.OnWorker {
		n.send(n.tracker.notice(config.Parked, 0, time.Now(), why))
	}
}

// Notify is for an event that no record has. No process need be driving the run.
func (n *Notifier) Notify(event string, run *loop.Result, why, next string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.send(notice{
		Event: event, RunID: run.RunID, LoopID: run.LoopID, At: time.Now().UTC(), Summary: why,
		Spent: run.Spent, Failed: run.Failed, Next: []string{next},
	})
}

// send queues a notice for each command that wants it and has not had it.
func (n *Notifier) send(due notice) {
	complete := sync.OnceValue(func() notice { return due.withNext(n.folder) })
	for _, c := range n.commands {
		if !slices.Contains(c.On, due.Event) || n.delivered[receipt{due.Seq, c.id}] {
			continue
		}
		before, done := c.last, make(chan struct{})
		c.last = done
		n.starting.Add(1)
		n.running.Go(func() {
			defer close(done)
			select {
			case <-before:
			case <-n.unordered:
			}
			n.deliver(c, complete())
		})
	}
}

func (n *Notifier) deliver(c *command, due notice) {
	if why := n.refusal(c); why != "" {
		n.starting.Done()
		n.warnOnce(c, why)
		return
	}
	wait, err := c.start(due)
	n.starting.Done()
	if err == nil {
		err = wait()
	}
	if err != nil {
		n.warnOnce(c, fmt.Sprintf("failed on the event %q: %v", due.Event, err))
	} else if due.Seq > 0 {
		// If this is lost, the notice is only delivered once more.
		_ = addReceipt(n.folder, receipt{due.Seq, c.id})
	}
}

func (n *Notifier) warnOnce(c *command, what string) {
	message := fmt.Sprintf("%s %s", c, what)
	n.mu.Lock()
	again := n.warned[message]
	n.warned[message] = true
	n.mu.Unlock()
	if !again {
		n.warn(message)
	}
}

// Close waits a little for the commands. Those that take longer are all started, and left to finish by themselves.
func (n *Notifier) Close() { n.closing.Do(n.close) }

func (n *Notifier) close() {
	finished := make(chan struct{})
	go func() {
		n.running.Wait()
		close(finished)
	}()
	select {
	case <-finished:
		return
	case <-time.After(n.patience):
	}
	var slow []*command
	for _, c := range n.commands {
		select {
		case <-c.last:
		default:
			slow = append(slow, c)
		}
	}
	close(n.unordered)
	n.starting.Wait()
	for _, c := range slow {
		n.warnOnce(c, fmt.Sprintf("has not finished after %s, and is left to run", n.patience))
	}
}
