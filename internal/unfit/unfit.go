// Package unfit marks the errors which say that this machine cannot drive a run, though another may.
package unfit

import "errors"

type marked struct{ error }

func (m marked) Unwrap() error { return m.error }

// Mark returns err with the mark. It keeps nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err}
}

// Is reports whether err, or an error in it, has the mark.
func Is(err error) bool {
	_, ok := errors.AsType[marked](err)
	return ok
}
