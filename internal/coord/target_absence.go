package coord

import (
	"context"
	"errors"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
)

// ErrUnknownAbsence says that a "not found" with no witness does not look like the destination's own.
var ErrUnknownAbsence = errors.New(`it finds no record, and its "not found" differs from the one that it gave before, ` +
	"so it is down or a gateway has no route to it; try again once it is up, or add --rebind and --force if it was emptied and its answers have changed")

// AbsenceSignature hashes a Result.Absence, which describes a "not found" and may quote it, for storing.
func AbsenceSignature(absence string) string {
	if absence == "" {
		return ""
	}
	return item.HashText(absence).String()[:8]
}

func (w *witnesses) confirmedSignatures() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.confirmed)
}

// UnknownAbsence reports whether a "not found" with no witness is unlike all that the destination is known to give.
// The record's own signature, if any, is one of them.
func (t *Target) UnknownAbsence(absence, ownSignature string) bool {
	w := &t.witnesses
	w.mu.Lock()
	defer w.mu.Unlock()
	known := slices.Concat(w.confirmed, w.stored)
	if ownSignature != "" {
		known = append(known, ownSignature)
	}
	return absence != "" && len(known) > 0 && !slices.Contains(known, AbsenceSignature(absence))
}

// UnknownAbsenceAfterDelete is UnknownAbsence for a record that the destination has agreed to delete. Only the
// signatures that this process confirmed count, since a deleted record may look different from one that never was.
func (t *Target) UnknownAbsenceAfterDelete(absence string) bool {
	confirmed := t.witnesses.confirmedSignatures()
	return len(confirmed) > 0 && !slices.Contains(confirmed, AbsenceSignature(absence))
}

// confirmAbsence remembers a "not found" that came while a witness could be read.
func (t *Target) confirmAbsence(ctx context.Context, absence string) error {
	w := &t.witnesses
	w.mu.Lock()
	fresh := absence != "" && len(w.confirmed) < kv.MaxAbsences && !slices.Contains(w.confirmed, AbsenceSignature(absence))
	if fresh {
		w.confirmed = append(w.confirmed, AbsenceSignature(absence))
	}
	w.mu.Unlock()
	if !fresh {
		return nil
	}
	return t.SaveAbsence(ctx, absence)
}

// SaveAbsence stores the signature of the destination's own "not found" for later runs, which may have no witness.
func (t *Target) SaveAbsence(ctx context.Context, absence string) error {
	w, signature := &t.witnesses, AbsenceSignature(absence)
	w.mu.Lock()
	runID, known := w.run, slices.Contains(w.stored, signature)
	w.mu.Unlock()
	if runID == "" || signature == "" || known {
		return nil
	}
	_, err := t.migration.Store.Update(ctx, runID, func(run *kv.Run) { run.State.AddAbsence(t.Name, signature) })
	if errors.Is(err, kv.ErrEnded) {
		return nil
	}
	return err
}
