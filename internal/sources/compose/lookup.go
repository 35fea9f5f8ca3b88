package compose

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

const lookupsAtOnce = 4

var errOtherItem = errors.New("lookup gave something other than the item asked for")

// lookUp fetches just the items of scope.IDs where that gives what scan would.
func lookUp(m *definition.Migration, scope sources.Scope, from sources.Connector, scan sources.Reader) sources.Reader {
	finder, finds := from.(sources.Finder)
	if !finds || scope.IDs == nil || scope.Resume != "" || m.Source.HTTP.Lookup == nil || !namedByOwnField(m) {
		return scan
	}
	for _, id := range scope.IDs {
		if _, ok := find(m, finder, id); !ok {
			return scan
		}
	}
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		var found sources.Hold
		defer found.Close()
		err := inOrder(ctx, lookupsAtOnce, func(ctx context.Context, l *line) error {
			for _, id := range scope.IDs {
				source, _ := find(m, finder, id)
				if err := l.read(ctx, source); err != nil {
					return err
				}
			}
			return nil
		}, found.Add)
		if errors.Is(err, errOtherItem) {
			slog.Warn("reading the whole source instead; if the reply wraps the item, write `lookup: {url: …, items: .path}`", "migration", m.Name, "cause", err)
			return scan.Read(ctx, emit)
		} else if err != nil {
			return fmt.Errorf("lookup: %w", err)
		}
		return found.Release(ctx, emit)
	})
}

// namedByOwnField reports whether an identity is a field of the source's row, and so a name that the API may know.
func namedByOwnField(m *definition.Migration) bool {
	path, plain := m.Identity.Path()
	return plain && len(path) > 0 && m.Each == nil && m.Children == nil &&
		!slices.ContainsFunc(m.Join, func(j *definition.Join) bool { return j.Name == path[0] })
}

func find(m *definition.Migration, finder sources.Finder, id item.Identity) (sources.Reader, bool) {
	decoded, _ := item.Decode([]byte(id))
	text, single := decoded.(string)
	if !single {
		return nil, false
	}
	source, ok := finder.Find(text)
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		return source.Read(ctx, func(row connector.Row) error {
			name, _ := m.Identity.One(row.Value)
			if got, _ := item.NewIdentity(name); got != id && !row.PageEnd {
				return fmt.Errorf("%w: `%s` is %s for %s", errOtherItem, m.Identity, item.Preview(name), id)
			}
			return emit(row)
		})
	}), ok
}
