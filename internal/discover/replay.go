package discover

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources"
)

// A Filter picks failures. Each list that is not empty must have a match.
type Filter struct {
	Subjects   []string
	Categories []item.Category
}

func (f Filter) takes(subject string, category item.Category) bool {
	return (len(f.Categories) == 0 || slices.Contains(f.Categories, category)) &&
		(len(f.Subjects) == 0 || slices.ContainsFunc(f.Subjects, func(pattern string) bool { return broker.Matches(subject, pattern) }))
}

// Replay retries failed items from their stored payloads. Someone must serve the batches.
func Replay(ctx context.Context, m *coord.Migration, filter Filter, o Options) (coord.Report, error) {
	d := newDiscovery(m, nil, o)
	return d.lead(ctx, kv.Replay, func(ctx context.Context) error {
		considerFailures := func(ctx context.Context) error { return d.considerFailures(ctx, filter) }
		return runSteps(ctx, d.refs.loadAll, d.dropStaleScans, considerFailures, d.finishItems)
	})
}

func (d *discovery) considerFailures(ctx context.Context, filter Filter) error {
	if n := len(d.census.failedRows); n > 0 {
		slog.Info("failed rows are not replayed; fix them in the source and run again", "migration", d.m.Name, "rows", n)
	}
	d.unmatched = slices.Clone(filter.Subjects)
	for _, f := range d.census.failures {
		if len(d.unmatched) == 0 {
			break
		}
		subject := d.m.Failed.Subject(f.category, f.identity.Token())
		d.unmatched = slices.DeleteFunc(d.unmatched, func(pattern string) bool { return broker.Matches(subject, pattern) })
	}
	wanted := func(f failure) bool {
		return filter.takes(d.m.Failed.Subject(f.category, f.identity.Token()), f.category)
	}
	if d.def.Ordered != nil {
		return d.lineUpFailures(ctx, wanted)
	}
	return d.eachFailure(ctx, wanted, func(f failure, row *connector.Row, _ int) error {
		if row != nil && !f.partial {
			return d.considerRow(ctx, *row)
		}
		d.leader.Count(func(n *kv.Counts) {
			n.Read++
			failure := item.Fail(f.category, "the failed stream does not hold all of it; `jetferry run --failed` reads it from the source")
			failure.NoReplay = true
			n.Fail(f.identity.String(), failure)
		})
		return nil
	})
}

// lineUpFailures puts every failure of an `ordered` migration in its line, since one that is not wanted holds
// back those after it. An item that was only held back goes with the one before it.
func (d *discovery) lineUpFailures(ctx context.Context, wanted func(failure) bool) error {
	refusal := coord.Refuse("the migration is `ordered`, and the failed stream lacks some of the items that are not written, so their order is not known; use `jetferry run`")
	if len(d.census.pending)+len(d.census.failedRows) > 0 {
		return refusal
	}
	err := d.eachFailure(ctx, func(failure) bool { return true }, func(f failure, row *connector.Row, run int) (err error) {
		if row == nil || f.partial {
			return refusal
		}
		before, held := len(d.lines.all), f.category == item.Held
		if wanted(f) || held {
			err = d.considerRow(ctx, *row)
		} else {
			err = d.leaveOut(new(evaluate(d.def, &d.hasher, *row)))
		}
		for _, p := range d.lines.all[before:] {
			p.failedIn, p.held, p.optional = run, held, !wanted(f)
		}
		return err
	})
	d.lines.sortFailures()
	return err
}

// eachFailure passes on the wanted items whose write failed, oldest first, each with its stored row
// if that is there and the run in which it failed. It reads only the messages that tracking
// points to, so a payload that a later version has replaced is never written.
func (d *discovery) eachFailure(ctx context.Context, wanted func(failure) bool, each func(f failure, row *connector.Row, run int) error) error {
	for i, f := range slices.SortedFunc(maps.Values(d.census.failures), func(a, b failure) int { return cmp.Compare(a.seq, b.seq) }) {
		if f.undo || !wanted(f) {
			continue
		}
		message, err := d.m.Failed.Get(ctx, f.category, f.identity.Token(), f.seq)
		switch {
		case err != nil:
		case message == nil || message.Payload == nil:
			err = each(f, nil, 0)
		default:
			row := sources.JSONRow(message.Payload, connector.Position{Name: "replay", Index: i + 1})
			row.Types = message.Types
			err = each(f, &row, message.Run)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
