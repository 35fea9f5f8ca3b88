// Package ui serves the dashboard. It only reads: whatever changes something is the jetferry
// command, run as a child process, so that a button and its command cannot differ.
package ui

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/secret"
)

//go:embed page
var page embed.FS

// Options say what a dashboard shows and how it acts.
type Options struct {
	Node *coord.Node
	// Migrations come in dependency order, and are not connected yet.
	Migrations []*coord.Migration
	// Definition is the path of the definition.
	Definition string
	// Executable is jetferry, and Env the environment in which it finds this definition and this NATS.
	Executable string
	Env        []string
	// Remedy says what to do about a category of failure.
	Remedy func(coord.Report, item.Category) string
}

// A Dashboard is the page and what it asks for.
type Dashboard struct {
	Options
	token      string
	migrations []*migration
	// background is all that must end before NATS is left.
	background sync.WaitGroup

	// mu guards what follows, and the fields of migrations that say so.
	mu       sync.Mutex
	replicas []*lease.Replica
	flow     throughput
	// looked is when NATS last answered, and asked when a page last asked.
	looked, asked time.Time
	problem       error
}

// New builds a dashboard with a fresh token.
func New(o Options) *Dashboard {
	d := &Dashboard{Options: o, token: rand.Text(), looked: time.Now()}
	for _, m := range o.Migrations {
		d.migrations = append(d.migrations, &migration{Migration: m, unreachable: m.Connect()})
	}
	return d
}

// URL is the link that opens the dashboard. The token is in the fragment, which browsers never send.
func (d *Dashboard) URL(l net.Listener) string {
	return "http://" + l.Addr().String() + "/#token=" + d.token
}

// Serve answers until ctx ends, and then waits for the commands that it started to settle.
func (d *Dashboard) Serve(ctx context.Context, l net.Listener) error {
	defer d.background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := &http.Server{
		Handler:           guard(d.routes(ctx)),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	d.background.Go(func() { repeat(ctx, pollEvery, d.look) })
	d.background.Go(func() { repeat(ctx, pollEvery/5, d.recount) })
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

// routes gives commands the lifetime of ctx, since they outlast the request that starts them.
func (d *Dashboard) routes(ctx context.Context) http.Handler {
	api := http.NewServeMux()
	api.Handle("GET /api/overview", answer(d.overview))
	api.Handle("GET /api/search", answer(d.search))
	api.Handle("GET /api/migrations/{name}/item", about(d, d.item))
	api.Handle("GET /api/migrations/{name}/runs", about(d, undoableRuns))
	api.Handle("POST /api/migrations/{name}/plan", about(d, d.plan))
	for name, act := range map[string]func(context.Context, *http.Request, *migration) (job, error){
		"replay": d.replay, "stop": d.stop, "rollback": d.rollback,
	} {
		api.Handle("POST /api/migrations/{name}/"+name, about(d, func(r *http.Request, m *migration) (job, error) { return act(ctx, r, m) }))
	}
	files, _ := fs.Sub(page, "page") // The name is valid.
	mux := http.NewServeMux()
	mux.Handle("/api/", requireToken(d.token, api))
	mux.Handle("/", http.FileServerFS(files))
	return mux
}

// A refusal is an error with the status that it is answered with.
type refusal struct {
	status int
	error
}

// A handle is a name that the page sends back, so that it must not be redacted.
type handle string

var redacted = json.WithMarshalers(json.MarshalFunc(func(text string) ([]byte, error) {
	return json.Marshal(secret.Redact(text), jsontext.AllowInvalidUTF8(true))
}))

func reply[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value, redacted) // The page has gone.
}

func refuse(w http.ResponseWriter, status int, reason string) {
	reply(w, status, struct {
		Error string `json:"error"`
	}{reason})
}

func answer[T any](work func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := work(r)
		if refused, ok := errors.AsType[refusal](err); ok {
			refuse(w, refused.status, err.Error())
		} else if err != nil {
			refuse(w, http.StatusBadGateway, err.Error())
		} else {
			reply(w, http.StatusOK, value)
		}
	}
}

// about is answer for the migration that the path names.
func about[T any](d *Dashboard, work func(*http.Request, *migration) (T, error)) http.HandlerFunc {
	return answer(func(r *http.Request) (none T, _ error) {
		i := slices.IndexFunc(d.migrations, func(m *migration) bool { return m.Name == r.PathValue("name") })
		if i < 0 {
			return none, refusal{http.StatusNotFound, errors.New("the definition has no such migration")}
		}
		return work(r, d.migrations[i])
	})
}
