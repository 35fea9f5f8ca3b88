package coord

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/retry"
)

// BrokenKeys is the error of a command after which rows refer to rows that are not there.
type BrokenKeys []connector.BrokenKey

func (keys BrokenKeys) Error() string {
	var out strings.Builder
	out.WriteString("foreign keys that `checks: after` left unchecked do not hold:\n")
	for _, k := range keys {
		rows := fmt.Sprintf("%d rows of %s refer", k.Count, k.Table)
		if k.Count == 1 {
			rows = "1 row of " + k.Table + " refers"
		}
		fmt.Fprintf(&out, "  %s: %s to no row of %s, such as %s\n", k.Name, rows, k.Parent, k.Example)
	}
	out.WriteString("  Next: migrate the missing rows, or correct or roll back those that refer to them. Each run validates the keys again.")
	return out.String()
}

// ValidateKeys validates the foreign keys from and to the tables that some migrations write with the checks off.
// It gives BrokenKeys if any do not hold. It needs no tracking, so it also finds what a killed command has left.
func ValidateKeys(ctx context.Context, defs []*definition.Migration) error {
	var broken BrokenKeys
	err := EachTable(defs, (*definition.Destination).ChecksAfter, func(m *definition.Migration, d *definition.Destination, table connector.Constrained) error {
		err := retry.Policy{Retries: d.Retries}.Do(ctx, func() error {
			found, err := table.BrokenKeys(ctx)
			for _, key := range found {
				// A key between two of the tables is found from both.
				if !slices.ContainsFunc(broken, func(other connector.BrokenKey) bool { return reflect.DeepEqual(other, key) }) {
					broken = append(broken, key)
				}
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: destination %s: its foreign keys are not validated; run the command again: %w", m.Name, d.Name, err)
		}
		return nil
	})
	if err != nil || broken == nil {
		return err
	}
	return broken
}

// EachTable builds the wanted ones of the migrations' relational destinations outside any run, and visits them until one fails.
func EachTable(defs []*definition.Migration, wanted func(*definition.Destination) bool,
	visit func(*definition.Migration, *definition.Destination, connector.Constrained) error,
) error {
	// All are built before any is used, so that those of one server share a connection.
	built := map[*definition.Destination]connector.Destination{}
	defer func() {
		for _, dest := range built {
			_ = dest.Close()
		}
	}()
	for _, m := range defs {
		for _, d := range m.Destinations {
			if !d.IsRelational() || !wanted(d) {
				continue
			}
			dest, err := d.Open(connector.Standalone(d.Options()))
			if err != nil {
				return fmt.Errorf("%s: destination %s: %w", m.Name, d.Name, err)
			}
			built[d] = dest
		}
	}
	for _, m := range defs {
		for _, d := range m.Destinations {
			if built[d] == nil {
				continue
			}
			if err := visit(m, d, built[d].(connector.Constrained)); err != nil {
				return err
			}
			// SQLite destinations share no connection, so they would pile up.
			_ = built[d].Close()
			delete(built, d)
		}
	}
	return nil
}
