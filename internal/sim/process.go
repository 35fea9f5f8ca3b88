package sim

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
)

const (
	leaseTime = 500 * time.Millisecond
	pauseTime = 100 * time.Millisecond
	// commandLimit is how much fake time a command may take before it counts as hung.
	commandLimit = 2 * time.Minute
)

var (
	errHung     = errors.New("the command does not end")
	errDead     = errors.New("the process is dead")
	errInjected = errors.New("an injected fault")
)

// A process stands for one jetferry process, which lasts for one command.
type process struct {
	*world
	faults *faults
	engine *engine.Engine
	// duringRun is played for the length of each run that the process leads.
	duringRun engine.Role
	// ctx ends with a Ctrl-C, and alive with the process.
	ctx, alive      context.Context
	interrupt, kill context.CancelFunc
	pausing         sync.WaitGroup
}

// start starts a process, whose engine joins NATS.
func (w *world) start(f *faults, newEngine func(engine.Config, *definition.File) *engine.Engine) (*process, error) {
	// No fault point comes before the process has joined.
	p := &process{world: w, faults: newFaults(Step{}), duringRun: func(context.Context) func() { return func() {} }}
	p.alive, p.kill = context.WithCancel(context.Background())
	p.ctx, p.interrupt = context.WithTimeoutCause(p.alive, commandLimit, errHung)
	p.engine = newEngine(engine.Config{
		NATS: p.natsOptions(), Version: "sim", Lease: leaseTime,
		Simulation: engine.Simulation{Source: w.build, Destination: p.connect, DuringRun: func(ctx context.Context) func() { return p.duringRun(ctx) }},
	}, w.definition.File)
	node, err := p.engine.Join(p.ctx)
	if err != nil {
		p.exit()
		return nil, err
	}
	p.faults = f
	// A faultyConn already drops all that a dead process sends. Closing lets its goroutines end at once.
	context.AfterFunc(p.alive, node.Conn.Close)
	return p, nil
}

func (p *process) natsOptions() broker.Options {
	return broker.Options{URL: "nats://sim", Dialer: p, Name: "jetferry", Namespace: "sim"}
}

func (p *process) dead() bool { return p.alive.Err() != nil }

// applyFault kills, interrupts or pauses the process. Other faults are about one request, and do nothing here.
func (p *process) applyFault(f fault) {
	switch f {
	case die:
		p.kill()
	case interrupt:
		p.interrupt()
	case pause:
		p.pausing.Go(p.pauseAndResume)
	default:
	}
}

// pauseAndResume is a process of its own. It ignores errors, since the run may have ended.
func (w *world) pauseAndResume() {
	p, err := w.start(newFaults(Step{}), engine.New)
	if err != nil {
		return
	}
	defer p.exit()
	_, _ = p.engine.Control(p.ctx, nil, engine.Pause)
	time.Sleep(pauseTime)
	_, _ = p.engine.Control(p.ctx, nil, engine.Resume)
}

func (p *process) exit() {
	p.pausing.Wait()
	p.engine.Close()
	p.kill()
}

// A model is one process's connector to the world's store.
type model struct{ *process }

// connect puts a model in place of the destination connector.
func (p *process) connect(def *definition.Destination, unused connector.Destination) connector.Destination {
	_ = unused.Close()
	switch {
	case def.Name == mirrorName:
		return mirror{api{model{p}}}
	case p.traits.Verb == "table":
		return table{model{p}}
	}
	return api{model{p}}
}

func (m model) Traits() connector.Traits {
	return connector.Traits{Key: []string{"key"}, Address: "model", Concurrency: 1, AssignsKeys: m.traits.has("assigns")}
}

// Check implements connector.Checker.
func (m model) Check(context.Context, []item.Object) error { return nil }

func (m model) Close() error { return nil }

// names gives each key or match its text, with the key in the spelling that spell gives.
func names(keys []item.Object, spell func(item.Object) string) []connector.Name {
	list := make([]connector.Name, len(keys))
	for i, key := range keys {
		if key["key"] == nil {
			list[i].Text = brief(key)
		} else {
			list[i].Text = spell(key)
		}
	}
	return list
}

// startRequest waits for the latency of a request, and checks that it may be sent. The latency
// depends on the item, so that batches which start together always interleave in the same way.
func (m model) startRequest(ctx context.Context, id item.Identity) error {
	time.Sleep(100*time.Microsecond + time.Duration(item.HashText(string(id))[0])*100*time.Nanosecond)
	if m.dead() {
		return errDead
	}
	return connector.Permit(ctx)
}
