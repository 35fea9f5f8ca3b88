package coord

import (
	"errors"
	"fmt"
)

// ErrWrongDestinations says that a command is left for a rollbacker with the right definition.
var ErrWrongDestinations = errors.New("this rollbacker's destinations are not those of the latest run")

// ErrImporting refuses every other run while tracking is only part of an export.
var ErrImporting = Refuse("an import was cut off, so tracking is incomplete; import the file again")

// A Refusal is an error that stays until the user changes something, so nothing retries it.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return r.Message }

// Refuse builds a Refusal.
func Refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// A StoppedError says that the run was stopped by another process or a replica.
type StoppedError struct{ Reason string }

func (e *StoppedError) Error() string { return "the run was stopped: " + e.Reason }
