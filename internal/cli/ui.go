package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
		executable, err := os.Executable()
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		defer listener.Close()
		migrations, err := a.openNamed(ctx, names, false)
		if err != nil {
			return err
		}
		dashboard := ui.New(ui.Options{
			Node: a.node, Migrations: migrations, Definition: a.config, Executable: executable, Env: a.childEnvironment(cmd), Remedy: remedy,
		})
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

// childEnvironment hands the common flags on as variables, since other users can read arguments.
func (a *app) childEnvironment(cmd *cobra.Command) []string {
	env := os.Environ()
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[envAnnotation] {
			env = append(env, variable+"="+flag.Value.String())
		}
	})
	return env
}
