package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/ui"
)

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ui [NAME…]", Short: "Serve a dashboard to this machine until signalled"}
	listen := cmd.Flags().String("listen", "127.0.0.1:0", "a loopback `ADDRESS`; port 0 takes any that is free")
	cmd.RunE = a.action(func(ctx context.Context, names []string) error {
		address, err := ui.Loopback(*listen)
		if err != nil {
			return usagef("--listen %w", err)
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		defer listener.Close()
		dashboard, err := ui.New(ctx, ui.Options{Engine: a.engine, Names: names, DefinitionPath: a.configPath, Load: a.loadDefinition})
		if err != nil {
			return err
		}
		if url := dashboard.URL(listener); a.json {
			printJSON(map[string]string{"url": url})
		} else {
			fmt.Println(url)
		}
		slog.Info("ready; open the link in a browser, and keep it to yourself")
		return dashboard.Serve(ctx, listener)
	})
	return cmd
}
