package loop

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/journal"
)

// recorder is the one way out of a run: every record and every byte of evidence passes it on the way
// to the disk, where its secrets are masked. Observers hear only of what it has written.
type recorder struct {
	dir     string
	journal *journal.Writer
	secrets *secret.Set
	// unheard are the records that no observer has been told of.
	unheard []journal.Record
}

// record appends to the journal, and makes r what it wrote: masked, with its number and its time.
// It does not sync.
// Only the goroutine that holds the run may call it.
func (c *recorder) record(r *journal.Record) error {
	*r = c.secrets.MaskRecord(*r)
	if err := c.journal.Append(r); err != nil {
		return err
	}
	c.unheard = append(c.unheard, *r)
	return nil
}

// prepareEncoding has encoding/json study the records of every run, which takes it a millisecond in each process.
func prepareEncoding() {
	for _, t := range []journal.Type{
		journal.TypeMeta, journal.TypeStepStarted, journal.TypeStepResult, journal.TypeEffects,
		journal.TypeContract, journal.TypeDecision, journal.TypeStatus,
	} {
		_, _ = journal.Record{Type: t}.MarshalJSON()
	}
}

// sync makes the records so far durable.
func (c *recorder) sync() error { return c.journal.Sync() }

// takeUnheard returns the records since it was last called.
func (c *recorder) takeUnheard() []journal.Record {
	records := c.unheard
	c.unheard = make([]journal.Record, 0, min(len(records), 8))
	return records
}

// create starts a file of evidence, by its name in the run's folder. Any goroutine may call it.
func (c *recorder) create(name string) (io.WriteCloser, error) {
	file, err := c.createForMasked(name)
	if err != nil {
		return nil, err
	}
	return maskedFile{c.secrets.Writer(file), file}, nil
}

// createForMasked is create for bytes that have been masked already.
func (c *recorder) createForMasked(name string) (io.WriteCloser, error) {
	return os.OpenFile(filepath.Join(c.dir, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

type maskedFile struct {
	*secret.Writer
	file io.Closer
}

func (f maskedFile) Close() error { return errors.Join(f.Writer.Close(), f.file.Close()) }

// close lets go of the journal. A failure to write has been reported by the sync before this.
func (c *recorder) close() {
	if c.journal != nil {
		_ = c.journal.Close()
	}
}
