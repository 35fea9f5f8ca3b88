package discover

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"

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
	return lead(ctx, m, kv.Replay, o, func(ctx context.Context, d *discovery) error {
		if n := len(d.index.rows); n > 0 {
			slog.Info("failed rows are not replayed; fix them in the source and run again", "migration", m.Name, "rows", n)
		}
		failures := slices.SortedFunc(maps.Values(d.index.failures), func(a, b failure) int { return cmp.Compare(a.seq, b.seq) })
		if err := d.read(ctx, failedSource{d.Leader, failures, filter}, d.judge.one); err != nil {
			return err
		}
		return d.conclude(ctx, false)
	})
}

// failedSource reads only the messages that tracking points to, so a payload that a later
// version has replaced is never written.
type failedSource struct {
	*coord.Leader
	failures []failure
	filter   Filter
}

func (s failedSource) Read(ctx context.Context, emit func(sources.Row) error) error {
	for i, f := range s.failures {
		subject := s.Failed.Subject(f.category, f.identity.Token())
		if f.undo || !s.filter.takes(subject, f.category) {
			continue
		}
		message, err := s.Failed.Get(ctx, subject, f.seq)
		if err != nil {
			return err
		}
		if message == nil || message.Payload == nil {
			s.Count(func(n *kv.Counts) {
				n.Read++
				n.Fail(f.identity.String(), item.Fail(f.category, "its payload is not in the failed stream; `jetferry run --failed` reads it from the source"))
			})
		} else if err := emit(sources.JSONRow(message.Payload, sources.Position{Name: "replay", Index: i + 1})); err != nil {
			return err
		}
	}
	return nil
}
