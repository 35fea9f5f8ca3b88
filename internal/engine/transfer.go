package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/transfer"
)

// Export writes the tracking, failures and runs of the named migrations, or of all, as JSON Lines.
func (e *Engine) Export(ctx context.Context, names []string, out io.Writer) error {
	defs, err := e.file.Select(names)
	if err != nil {
		return err
	}
	node, err := e.joinReadOnly(ctx)
	if err != nil {
		return err
	}
	if node != nil {
		defer node.Close()
	}
	w, found := transfer.NewWriter(out), false
	err = eachTracked(ctx, node, defs, func(m *coord.Migration) error {
		items, disturbed, err := transfer.Export(ctx, m, func(line transfer.Line) error {
			found = true
			return w.Write(line)
		})
		if err != nil {
			return err
		}
		if disturbed {
			return errors.New("a run changed the tracking meanwhile, so the export would miss writes; wait for it, or use `jetferry pause`")
		}
		slog.Info("exported", "migration", m.Name, "items", items)
		return nil
	})
	if err != nil {
		return err
	}
	if !found {
		return errors.New("no migration has run here, so there is nothing to export; check --state, --nats and --namespace")
	}
	return w.Close()
}

// Import stores an export that has at least one part. Errors call it by fileName. force replaces the tracking that is here.
func (e *Engine) Import(ctx context.Context, fileName string, export *transfer.File, force bool) ([]Result, error) {
	var names []string
	for _, part := range export.Parts {
		names = append(names, part.Migration)
	}
	defs, err := e.file.Select(names)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", fileName, err)
	}
	migrations, err := e.open(ctx, defs)
	if err != nil {
		return nil, err
	}
	if len(migrations) > 1 {
		if err := transfer.Reserve(ctx, migrations, force); err != nil {
			return nil, err
		}
	}
	return e.schedule(ctx, kv.Import, migrations, func(t *task) (coord.Report, error) {
		part := export.Parts[slices.Index(names, t.migration.Name)]
		return transfer.Import(ctx, t.migration, part.Run, part.Lines, force)
	})
}
