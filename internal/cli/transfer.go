package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/transfer"
)

func (a *app) exportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "export [NAME…]", Short: "Write all tracking, failures and runs as JSON Lines, as a backup or to move them"}
	path := cmd.Flags().StringP("output", "o", "", "write to this `FILE`, which only you can read, in place of standard output")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		if *path == "" {
			return a.engine.Export(ctx, names, os.Stdout)
		}
		// An earlier backup stays until this one is whole.
		file, err := os.CreateTemp(filepath.Dir(*path), ".export-")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		if err := errors.Join(a.engine.Export(ctx, names, file), file.Sync(), file.Close()); err != nil {
			return err
		}
		return os.Rename(file.Name(), *path)
	})
	return cmd
}

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "import [FILE]", Short: "Read an export, from FILE or standard input", Args: cobra.MaximumNArgs(1)}
	force := cmd.Flags().Bool("force", false, "replace the tracking that is here")
	cmd.RunE = a.action(func(ctx context.Context, args []string) (err error) {
		name, in := "standard input", os.Stdin
		if len(args) == 1 && args[0] != "-" {
			in, err = os.Open(args[0])
			if err != nil {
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
		return a.finish(a.engine.Import(ctx, name, file, *force))
	})
	return cmd
}
