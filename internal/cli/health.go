package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/metrics"
)

// health answers /healthz, /readyz and /metrics.
type health struct {
	server  *http.Server
	watched atomic.Pointer[watched]
}

type watched struct {
	node       *coord.Node
	migrations []*coord.Migration
}

// serveHealth listens only if --listen asks for it.
func (a *app) serveHealth() (*health, error) {
	h := &health{server: &http.Server{ReadHeaderTimeout: 5 * time.Second}}
	h.watch(nil, nil)
	if a.listen == "" {
		return h, nil
	}
	listener, err := net.Listen("tcp", a.listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	mux := http.NewServeMux()
	// Alive even without NATS, since a restart would not bring that back.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", h.ready)
	mux.HandleFunc("GET /metrics", h.metrics)
	h.server.Handler = mux
	slog.Info("listening", "address", listener.Addr().String())
	go func() { _ = h.server.Serve(listener) }()
	return h, nil
}

// watch makes the service ready, or with a nil node not ready.
func (h *health) watch(node *coord.Node, migrations []*coord.Migration) {
	h.watched.Store(&watched{node, migrations})
}

func (h *health) close() { _ = h.server.Close() }

func (h *health) ready(w http.ResponseWriter, _ *http.Request) {
	switch node := h.watched.Load().node; {
	case node == nil:
		http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
	case !node.Conn.NATS.IsConnected() || !node.Heartbeat.Healthy():
		http.Error(w, "NATS does not answer", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}

func (h *health) metrics(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	for _, m := range h.watched.Load().migrations {
		for name, depth := range map[string]func(context.Context) (uint64, error){"items": m.Items.Depth, "undo": m.Undos.Depth} {
			if n, err := depth(ctx); err == nil {
				metrics.QueueDepth.WithLabelValues(m.Name, name).Set(float64(n))
			} else {
				metrics.QueueDepth.DeleteLabelValues(m.Name, name)
			}
		}
	}
	promhttp.Handler().ServeHTTP(w, r)
}

// probeCommand is the health check of an image that has no shell and no curl.
func (a *app) probeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "probe URL",
		Short: "Exit 0 if a service's /healthz or /readyz answers 200",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			a.started = true
			resp, err := (&http.Client{Timeout: 3 * time.Second}).Get(args[0])
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				return fmt.Errorf("%s answers %s", args[0], resp.Status)
			}
			return nil
		},
	}
}
