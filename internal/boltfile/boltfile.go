// Package boltfile opens a bbolt file for one transaction, and turns what
// bbolt does with a damaged file (a panic, a fault, an endless loop) into an error.
package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
)

var (
	// ErrDamaged is wrapped by the error about a file that is not a sound database.
	ErrDamaged = errors.New("it is damaged")
	// ErrBusy says that another process kept the file locked.
	ErrBusy = errors.New("another process has it locked")
)

// File is a database with a few buckets, which do not nest.
type File struct {
	Path string
	// Wait is how long to wait for other processes.
	Wait time.Duration
	// NoSync suits a file that can be rebuilt.
	NoSync bool
}

// View reads the file. One that is absent or was never written gives fs.ErrNotExist.
func (f File) View(fn func(*bolt.Tx) error) error { return f.transact(true, fn) }

// Update changes the file, and creates it if need be.
func (f File) Update(fn func(*bolt.Tx) error) error { return f.transact(false, fn) }

// Damagef returns an error that wraps ErrDamaged.
func Damagef(format string, args ...any) error {
	return fmt.Errorf("%w (%s)", ErrDamaged, fmt.Sprintf(format, args...))
}

func (f File) transact(readOnly bool, fn func(*bolt.Tx) error) (err error) {
	file, size, err := f.lock(readOnly)
	if err != nil {
		return err
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			// bbolt may be left holding its mutexes, so it cannot be closed, and its mapping would keep the lock.
			_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
			file.Close()
			err = Damagef("%v", cause)
		}
	}()
	db, err := bolt.Open(f.Path, 0o600, &bolt.Options{
		ReadOnly: readOnly, NoSync: f.NoSync, NoGrowSync: f.NoSync, NoStatistics: true,
		OpenFile: func(string, int, fs.FileMode) (*os.File, error) { return file, nil },
	})
	if _, system := errors.AsType[syscall.Errno](err); system {
		return err
	}
	if err != nil {
		return Damagef("%v", err)
	}
	if size > 0 {
		err = db.View(func(tx *bolt.Tx) error { return checkPages(tx, file, size) })
	}
	if err == nil && readOnly {
		err = db.View(fn)
	} else if err == nil {
		err = update(db, fn)
	}
	return errors.Join(err, db.Close())
}

// update is db.Update without its rollback after a panic, which reads the damaged file again.
func update(db *bolt.DB, fn func(*bolt.Tx) error) error {
	tx, err := db.Begin(true)
	if err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

// lock takes the flock that bbolt would, which polls only every 50 ms.
func (f File) lock(readOnly bool) (file *os.File, size int64, err error) {
	flags, how := os.O_RDWR|os.O_CREATE, syscall.LOCK_EX
	if readOnly {
		flags, how = os.O_RDONLY, syscall.LOCK_SH
	}
	if file, err = os.OpenFile(f.Path, flags|syscall.O_NONBLOCK, 0o600); err != nil {
		return nil, 0, err
	}
	deadline := time.Now().Add(f.Wait)
	for {
		err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		if time.Now().After(deadline) {
			err = ErrBusy
			break
		}
		time.Sleep(rand.N(3 * time.Millisecond))
	}
	var info fs.FileInfo
	if err == nil {
		info, err = file.Stat()
	}
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = Damagef("it is not a file")
	case info.Size() == 0 && readOnly:
		err = fs.ErrNotExist
	default:
		return file, info.Size(), nil
	}
	file.Close()
	return nil, 0, err
}
