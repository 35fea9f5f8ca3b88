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
func lookUp(m *definition.Migration, scope sources.Scope, from input, scan sources.Reader) sources.Reader {
	if !from.info.Finds || scope.IDs == nil || scope.Resume != "" || !namedByOwnField(m) {
		return scan
	}
	if slices.ContainsFunc(scope.IDs, func(id item.Identity) bool { return plainText(id) == "" }) {
		return scan
	}
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		var found sources.Buffer
		defer found.Close()
		err := inOrder(ctx, lookupsAtOnce, func(ctx context.Context, l *orderedReads) error {
			for _, id := range scope.IDs {
				if err := l.read(ctx, find(m, from, id)); err != nil {
					return err
				}
			}
			return nil
		}, found.Add)
		if _, unaskable := errors.AsType[*connector.QueryError](err); unaskable {
			return scan.Read(ctx, emit)
		} else if errors.Is(err, errOtherItem) {
			slog.Warn("reading the whole source instead; if the reply wraps the item, write `lookup: {url: …, items: .path}`", "migration", m.Name, "cause", err)
			return scan.Read(ctx, emit)
		} else if err != nil {
			return fmt.Errorf("lookup: %w", err)
		}
		return found.Flush(ctx, emit)
	})
}

// namedByOwnField reports whether an identity is a field of the source's row, and so a name that the API may know.
func namedByOwnField(m *definition.Migration) bool {
	path, plain := m.Identity.Path()
	return plain && len(path) > 0 && m.Each == nil && m.Children == nil &&
		!slices.ContainsFunc(m.Join, func(j *definition.Join) bool { return j.Name == path[0] })
}

// plainText gives an identity that has one part, and "" for any other.
func plainText(id item.Identity) string {
	decoded, _ := item.Decode([]byte(id))
	text, _ := decoded.(string)
	return text
}

func find(m *definition.Migration, from input, id item.Identity) sources.Reader {
	source := from.reader(connector.Query{ID: plainText(id)})
	return sources.ReaderFunc(func(ctx context.Context, emit func(connector.Row) error) error {
		return source.Read(ctx, func(row connector.Row) error {
			name, _ := m.Identity.One(row.Value)
			if got, _ := item.NewIdentity(name); got != id && !row.PageEnd {
				return fmt.Errorf("%w: `%s` is %s for %s", errOtherItem, m.Identity, item.Preview(name), id)
			}
			return emit(row)
		})
	})
}
