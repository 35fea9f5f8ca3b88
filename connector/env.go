package connector

import (
	"context"
	"maps"
	"time"
)

// Env is what the engine gives a destination that it builds. A [Pool] uses its functions.
type Env struct {
	Options
	// Wait blocks until the rate shared by all replicas allows one more request.
	Wait func(ctx context.Context) error
	// Hold makes every replica's Wait block for d.
	Hold func(ctx context.Context, d time.Duration)
	// Observe records how long one request took.
	Observe func(operation string, took time.Duration)
	// Retried counts one retry.
	Retried func()
}

// Standalone is the Env of a destination outside any run, which shares no rate and records no metrics.
func Standalone(options Options) Env {
	return Env{
		Options: options,
		Wait:    func(ctx context.Context) error { return ctx.Err() },
		Hold:    func(context.Context, time.Duration) {},
		Observe: func(string, time.Duration) {},
		Retried: func() {},
	}
}

type permitKey struct{}

// WithPermit attaches the check that Permit makes.
func WithPermit(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, permitKey{}, check)
}

// Permit fails once this replica's claim may have passed to another. Call it as close as
// possible to the moment at which a write leaves the process.
func Permit(ctx context.Context) error {
	if check, ok := ctx.Value(permitKey{}).(func() error); ok {
		return check()
	}
	return nil
}

// Merged is the whole record as the request leaves it, for destinations that replace records.
func (r Request) Merged() Object {
	if r.Current == nil {
		return r.Record
	}
	merged := maps.Clone(r.Current)
	maps.Copy(merged, r.Record)
	for _, name := range r.Unset {
		delete(merged, name)
	}
	return merged
}
