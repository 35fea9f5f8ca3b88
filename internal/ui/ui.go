// Package ui serves the dashboard: one page, and the JSON API behind it. States, causes and remedies come from
// package engine, and a button changes things only through it, so that the page and the CLI cannot differ.
//
// Start at Dashboard.routes. watch.go polls NATS for what the page shows, and command.go runs the buttons.
package ui

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
)

//go:embed page
var page embed.FS

// Options say what a dashboard shows and how it acts.
type Options struct {
	// Engine is what the dashboard reads through. It must store the process's tokens, and outlast Serve.
	Engine *engine.Engine
	// Names lists the migrations to show, or is empty for all.
	Names []string
	// Load reads the definition at DefinitionPath again, for each command.
	DefinitionPath string
	Load           func() (*definition.File, error)
}

// A Dashboard is the page and what it asks for.
type Dashboard struct {
	options    Options
	node       *coord.Node
	token      string
	migrations []*migration
	// lifetime is the context of commands, so that closing the page leaves them running. Serve sets it.
	lifetime context.Context
	// requests is locked for reading by each request, and for good once the server has closed.
	requests sync.RWMutex
	// background holds the polls and the jobs.
	background sync.WaitGroup

	// mu guards what follows, and the fields of migrations that say so.
	mu         sync.Mutex
	replicas   []*lease.Replica
	followers  *kv.Followers
	strays     []string
	throughput throughput
	// lastPoll is when NATS last answered, and lastRequest when a page last asked for the overview.
	lastPoll, lastRequest time.Time
	pollErr               error
}

// New opens the migrations, and builds a dashboard with a fresh token.
func New(ctx context.Context, o Options) (*Dashboard, error) {
	migrations, err := o.Engine.Open(ctx, o.Names)
	if err != nil {
		return nil, err
	}
	d := &Dashboard{options: o, node: migrations[0].Node, token: rand.Text(), lastPoll: time.Now(), followers: &kv.Followers{}}
	for _, m := range migrations {
		d.migrations = append(d.migrations, &migration{Migration: m, connectErr: m.Connect()})
	}
	return d, nil
}

// URL is the link that opens the dashboard. The token is in the fragment, which browsers never send.
func (d *Dashboard) URL(l net.Listener) string {
	return "http://" + l.Addr().String() + "/#token=" + d.token
}

// Serve answers until ctx ends. That interrupts the commands that it has started, and Serve
// returns once they have settled what is in flight.
func (d *Dashboard) Serve(ctx context.Context, l net.Listener) error {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		// Requests come first, since one may be making a plan or about to start a job.
		d.requests.Lock()
		d.background.Wait()
	}()
	d.lifetime = ctx
	server := &http.Server{
		Handler:           guard(d.routes()),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	d.background.Go(func() { repeat(ctx, pollEvery, d.poll) })
	d.background.Go(func() { repeat(ctx, pollEvery/5, d.rescan) })
	d.background.Go(func() { repeat(ctx, 2*pollEvery, d.pollCommands) })
	d.background.Go(func() {
		<-ctx.Done()
		// A browser keeps spare connections open, for which Shutdown alone would wait.
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = server.Shutdown(grace)
		_ = server.Close()
	})
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (d *Dashboard) routes() http.Handler {
	api := http.NewServeMux()
	api.Handle("GET /api/overview", jsonHandler(d.overview))
	api.Handle("GET /api/search", jsonHandler(d.search))
	api.Handle("GET /api/migrations/{name}/item", migrationHandler(d, d.showItem))
	api.Handle("GET /api/migrations/{name}/cause", migrationHandler(d, listCause))
	api.Handle("GET /api/migrations/{name}/choices", migrationHandler(d, d.rollbackChoices))
	api.Handle("POST /api/migrations/{name}/dismiss", migrationHandler(d, d.dismiss))
	api.Handle("POST /api/migrations/{name}/run", migrationHandler(d, d.run))
	api.Handle("POST /api/migrations/{name}/resume", migrationHandler(d, d.resume))
	api.Handle("POST /api/migrations/{name}/plan", migrationHandler(d, d.plan))
	api.Handle("POST /api/migrations/{name}/replay", migrationHandler(d, d.replay))
	api.Handle("POST /api/migrations/{name}/rollback", migrationHandler(d, d.rollback))
	api.Handle("POST /api/migrations/{name}/stop", migrationHandler(d, d.stop))
	files, _ := fs.Sub(page, "page") // The name is valid.
	mux := http.NewServeMux()
	mux.Handle("/api/", d.admit(api))
	mux.Handle("/", http.FileServerFS(files))
	return mux
}
