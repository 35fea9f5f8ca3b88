package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/secret"
)

// Processor is the program that writes queued items.
func Processor(a *app) *cobra.Command {
	return a.service("processor [NAME…]", "Write queued items to their destinations until signalled", (*engine.Engine).StartProcessor)
}

// Rollbacker is the program that serves rollback commands.
func Rollbacker(a *app) *cobra.Command {
	return a.service("rollbacker [NAME…]", "Serve rollback commands until signalled", (*engine.Engine).StartRollbacker)
}

// service builds a command that serves until a signal, which is its normal end.
func (a *app) service(use, short string, start func(*engine.Engine, context.Context, []string) (stop func(), err error)) *cobra.Command {
	return a.asRole(&cobra.Command{Use: use, Short: short, RunE: a.action(func(ctx context.Context, names []string) error {
		if a.json {
			// A service prints nothing but its log.
			a.console.startLog(true)
		}
		stopHealth, err := a.serveHealth()
		if err != nil {
			return err
		}
		defer stopHealth()
		stop, err := start(a.engine, ctx, names)
		if err == nil {
			<-ctx.Done()
			stop()
		}
		if ctx.Err() != nil {
			return nil
		}
		return err
	})})
}

// asRole makes a command act the same as a binary of its own and as a subcommand. It waits for
// NATS, takes --listen, and shows under its own name in `status` and in logs.
func (a *app) asRole(cmd *cobra.Command) *cobra.Command {
	name := cmd.Name()
	cmd.Version = Version
	a.addListenFlag(cmd)
	fromEnv(cmd.Flags(), "listen", "JETFERRY_LISTEN")
	cmd.PreRun = func(*cobra.Command, []string) { a.nats.Name, a.nats.Patient = name, true }
	return cmd
}

func (a *app) addListenFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.listen, "listen", "", "address for /healthz, /readyz and /metrics, such as 127.0.0.1:9090")
}

// healthTimeout is how long an answer waits for NATS.
const healthTimeout = 2 * time.Second

// serveHealth answers /healthz, /readyz and /metrics, if --listen asks for that.
func (a *app) serveHealth() (stop func(), err error) {
	if a.listen == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", a.listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	mux := http.NewServeMux()
	// The process is healthy even without NATS, since a restart would not bring NATS back.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
		defer cancel()
		if _, err := a.engine.Ready(ctx); err != nil {
			http.Error(w, secret.Redact(err.Error()), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	var scraping sync.Mutex
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		scraping.Lock()
		defer scraping.Unlock()
		ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
		defer cancel()
		a.engine.UpdateMetrics(ctx)
		promhttp.Handler().ServeHTTP(w, r)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	slog.Info("listening", "address", listener.Addr().String())
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

// probeCommand is the health check of an image that has no shell and no curl.
func (a *app) probeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "probe URL",
		Short: "Exit 0 if a service's /healthz or /readyz answers 200",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			a.parsed = true
			resp, err := (&http.Client{Timeout: 3 * time.Second}).Get(args[0])
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				reason, _ := io.ReadAll(io.LimitReader(resp.Body, 1000))
				return fmt.Errorf("%s answers %s: %s", args[0], resp.Status, bytes.TrimSpace(reason))
			}
			return nil
		},
	}
}
