package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/transfer"
)

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "export [NAME…]", Short: "Write all tracking, failures and runs as JSON Lines, as a backup or to move them"}
	path := cmd.Flags().StringP("output", "o", "", "write to this `FILE`, which only you can read, in place of standard output")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if *path == "" {
			return a.export(ctx, names, os.Stdout)
		}
		// An earlier backup stays until this one is whole.
		file, err := os.CreateTemp(filepath.Dir(*path), ".export-")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		if err := errors.Join(a.export(ctx, names, file), file.Sync(), file.Close()); err != nil {
			return err
		}
		return os.Rename(file.Name(), *path)
	})
	return cmd
}

func (a *app) export(ctx context.Context, names []string, out io.Writer) error {
	defs, err := a.file.Select(names)
	if err != nil {
		return err
	}
	w, found := transfer.NewWriter(out), false
	err = a.visit(ctx, defs, func(m *coord.Migration) error {
		items, disturbed, err := transfer.Export(ctx, m, func(line transfer.Line) error {
			found = true
			return w.Write(line)
		})
		if err == nil && disturbed {
			return errors.New("a run changed the tracking meanwhile, so the export would miss writes; wait for it, or use `jetferry pause`")
		}
		if err == nil {
			slog.Info("exported", "migration", m.Name, "items", items)
		}
		return err
	})
	if err == nil && !found {
		err = errors.New("no migration has run here, so there is nothing to export; check --state, --nats and --namespace")
	}
	if err != nil {
		return err
	}
	return w.Close()
}

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "import [FILE]", Short: "Read an export, from FILE or standard input", Args: cobra.MaximumNArgs(1)}
	force := cmd.Flags().Bool("force", false, "replace the tracking that is here")
	cmd.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		name, in := "standard input", os.Stdin
		if len(args) == 1 && args[0] != "-" {
			if in, err = os.Open(args[0]); err != nil {
				return err
			}
			defer in.Close()
			name = args[0]
		}
		file, err := transfer.Read(name, in)
		if err != nil || file.Parts == nil {
			return err
		}
		defer file.Close()
		var names []string
		for _, part := range file.Parts {
			names = append(names, part.Migration)
		}
		if _, err := a.file.Select(names); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		migrations, err := a.openNamed(ctx, names, false)
		if err == nil && len(migrations) > 1 {
			err = transfer.Reserve(ctx, migrations, *force)
		}
		return a.leadEach(ctx, kv.Import, migrations, err, func(t *turn) (coord.Report, error) {
			part := file.Parts[slices.Index(names, t.Name)]
			return transfer.Import(ctx, t.Migration, part.Run, part.Lines, transfer.Options{Force: *force})
		})
	})
	return cmd
}
