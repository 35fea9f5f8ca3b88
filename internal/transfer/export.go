// Package transfer moves all that is known of a migration out of one NATS and into another.
package transfer

import (
	"context"
	"errors"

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
}

// Export passes on a migration's runs, tracking and failures. It changes nothing. It gives
// the number of items, and whether a run changed anything meanwhile.
func Export(ctx context.Context, m *coord.Migration, emit func(Line) error) (items int, disturbed bool, err error) {
	before, err := m.Store.Revision(ctx)
	if err != nil {
		return 0, false, err
	}
	ledger, err := m.Monitor(ctx)
	if err != nil || ledger.Run.Number == 0 {
		return 0, false, err
	}
	if ledger.Run.State.Importing {
		return 0, false, coord.ErrImporting
	}
	if err := emit(Line{Migration: m.Name, Run: ledger.Summed()}); err != nil {
		return 0, false, err
	}
	vault, err := m.Store.Vault(ctx)
	if err == nil && vault.Key != nil {
		err = emit(Line{Vault: &vault})
	}
	if err != nil {
		return 0, false, err
	}
	history, err := m.Store.History(ctx)
	for i := 0; err == nil && i < len(history); i++ {
		err = emit(Line{Past: history[i]})
	}
	if err != nil {
		return 0, false, err
	}
	err = m.Store.Scan(ctx, func(change kv.Change) error {
		if disturbed = disturbed || change.Was != ""; change.Tracking == nil {
			return nil
		}
		items++
		it, err := withFailure(ctx, m, change.Tracking)
		if err != nil {
			return err
		}
		return emit(Line{Item: it})
	})
	for _, claim := range ledger.Claims {
		if err == nil && claim.Holder != nil {
			err = exportClaim(ctx, m, claim, emit)
		}
	}
	if err != nil {
		return 0, false, err
	}
	after, err := m.Store.Revision(ctx)
	return items, disturbed || after != before, err
}

func withFailure(ctx context.Context, m *coord.Migration, t *tracking.Item) (it *Item, err error) {
	if it = (&Item{Tracking: t}); t.Error != nil {
		it.Failure, err = m.Failed.Get(ctx, m.Failed.Subject(t.Error.Category, t.Token()), t.Error.Seq)
	}
	return it, err
}

// exportClaim keeps a claim held, so that the next run recovers it as it would have here.
func exportClaim(ctx context.Context, m *coord.Migration, claim *kv.Claim, emit func(Line) error) error {
	intent, err := m.Store.Intent(ctx, claim)
	if errors.Is(err, kv.ErrConflict) {
		return nil
	}
	line := Line{Claim: claim}
	for i := 0; err == nil && i < len(intent); i++ {
		var it *Item
		it, err = withFailure(ctx, m, intent[i])
		line.Intent = append(line.Intent, it)
	}
	if err != nil {
		return err
	}
	return emit(line)
}
