// Package transfer moves all that is known of a migration out of one NATS and into another.
//
// [Export] and [Import] work on a stream of [Line]. file.go writes and checks those as JSON Lines, and checked.go keeps what it has checked.
package transfer

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A Line is one line of an export, and has one of these parts. Each migration begins with
// its Migration and Run; the export ends with its Lines.
type Line struct {
	V         format.Version `json:"v"`
	Migration string         `json:"migration,omitzero"`
	Run       *kv.Run        `json:"run,omitzero"`
	Past      *kv.Run        `json:"past,omitzero"`
	Item      *Item          `json:"item,omitzero"`
	// Vault is the key to the copies that a file destination has saved.
	Vault *connector.Vault `json:"vault,omitzero"`
	// Claim was held by a process that died, and Intent is what it may have written.
	Claim  *kv.Claim `json:"claim,omitzero"`
	Intent []*Item   `json:"intent,omitempty"`
	// Lines counts those before this one, so that a file that is cut off shows.
	Lines *int `json:"lines,omitzero"`
}

// An Item is tracking together with the message of its failure.
type Item struct {
	Tracking *tracking.Item  `json:"tracking"`
	Failure  *events.Failure `json:"failure,omitzero"`
	// entry stands for Tracking in an item of Part.Lines that has no failure.
	entry tracking.Entry
}

// Export passes on a migration's runs, tracking and failures. It changes nothing. It gives
// the number of items, and whether a run changed anything meanwhile.
func Export(ctx context.Context, m *coord.Migration, emit func(Line) error) (items int, disturbed bool, err error) {
	before, err := m.Store.Revision(ctx)
	if err != nil {
		return 0, false, err
	}
	monitor, err := m.Monitor(ctx)
	if err != nil || monitor.Run.Number == 0 {
		return 0, false, err
	}
	if monitor.Run.State.Importing {
		return 0, false, coord.ErrImporting
	}
	if err := exportRuns(ctx, m.Store, Line{Migration: m.Name, Run: monitor.Summed()}, emit); err != nil {
		return 0, false, err
	}
	err = m.Each(ctx, func(*tracking.Item) bool { return true }, func(t *tracking.Item) error {
		items++
		it, err := withFailure(ctx, m, t)
		if err != nil {
			return err
		}
		return emit(Line{Item: it})
	})
	if err != nil {
		return 0, false, err
	}
	for _, slot := range slices.Sorted(maps.Keys(monitor.Held())) {
		if err := exportClaim(ctx, m, monitor.Run, slot, emit); err != nil {
			return 0, false, err
		}
	}
	after, err := m.Store.Revision(ctx)
	return items, after != before, err
}

// exportRuns passes on the latest run, the vault and the earlier runs.
func exportRuns(ctx context.Context, store kv.Reader, latest Line, emit func(Line) error) error {
	if err := emit(latest); err != nil {
		return err
	}
	vault, err := store.Vault(ctx)
	if err == nil && vault.Key != nil {
		err = emit(Line{Vault: &vault})
	}
	if err != nil {
		return err
	}
	history, err := store.History(ctx)
	if err != nil {
		return err
	}
	for _, past := range history {
		if err := emit(Line{Past: past}); err != nil {
			return err
		}
	}
	return nil
}

func withFailure(ctx context.Context, m *coord.Migration, t *tracking.Item) (*Item, error) {
	if t.Error == nil {
		return &Item{Tracking: t}, nil
	}
	failure, err := m.Failed.Get(ctx, t.Error.Category, t.Token(), t.Error.Seq)
	return &Item{Tracking: t, Failure: failure}, err
}

// exportClaim keeps a claim held, so that the next run recovers it as it would have here.
func exportClaim(ctx context.Context, m *coord.Migration, run *kv.Run, slot int, emit func(Line) error) error {
	claim, err := m.Store.Claim(ctx, run, slot)
	if err != nil || claim.Holder == nil {
		return err
	}
	intent, err := m.Store.Tracking(ctx, claim)
	if errors.Is(err, kv.ErrConflict) {
		return nil
	}
	if err != nil {
		return err
	}
	line := Line{Claim: claim}
	for _, t := range intent {
		it, err := withFailure(ctx, m, t)
		if err != nil {
			return err
		}
		line.Intent = append(line.Intent, it)
	}
	return emit(line)
}
