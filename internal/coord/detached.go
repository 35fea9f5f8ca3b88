package coord

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/retry"
)

// Detached builds a migration's destinations with no NATS, only to read them. It does no I/O.
// The targets keep their `rate` by themselves, and their witnesses must have no identity, since there is no tracking to look those up in.
// The caller closes their connectors.
func Detached(def *definition.Migration) (_ []*Target, err error) {
	if err := def.DestinationsReady(); err != nil {
		return nil, err
	}
	m := &Migration{Name: def.Name, Def: def}
	for _, d := range def.Destinations {
		env := pacedEnv(d)
		dest, err := d.Open(env)
		if err != nil {
			return m.Targets, &definition.Error{Message: fmt.Sprintf("%s: destination %s: %v", m.Name, d.Name, err)}
		}
		if tidier, ok := dest.(connector.Tidier); ok {
			tidier.KeepLeftovers()
		}
		t := &Target{Name: d.Name, Def: d, Connector: dest, Traits: dest.Traits(), migration: m}
		t.Retry = retry.Policy{Retries: d.Retries, Throttle: env.Throttle, Retried: env.Retried}
		t.converter, _ = dest.(connector.Converter)
		_, t.Transacts = dest.(connector.Transactional)
		m.Targets = append(m.Targets, t)
	}
	return m.Targets, nil
}

// pacedEnv keeps a destination's rate, and the pauses that it asks for, within this process.
func pacedEnv(d *definition.Destination) connector.Env {
	env := connector.Standalone(d.Options())
	limiter, pause := rate.NewLimiter(rate.Every(time.Duration(d.Rate)), 1), &retry.Pause{}
	env.Throttle = func(_ context.Context, length time.Duration) { pause.Extend(time.Now().Add(length)) }
	env.Wait = func(ctx context.Context) error {
		if err := retry.Sleep(ctx, pause.Left(time.Now())); err != nil {
			return err
		}
		return retry.Sleep(ctx, limiter.Reserve().Delay())
	}
	return env
}
