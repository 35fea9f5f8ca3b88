package connector

import (
	"context"
	"time"
)

// Env is what the engine gives a destination that it builds. A [Pool] uses its functions.
type Env struct {
	Options
	// Wait blocks until the rate shared by all replicas allows one more request.
	Wait func(ctx context.Context) error
	// Throttle makes every replica's Wait block for d, as after a Retry-After.
	Throttle func(ctx context.Context, d time.Duration)
	// Observe records how long one request took.
	Observe func(operation string, took time.Duration)
	// Retried counts one retry.
	Retried func()
}

// Standalone is the Env of a destination outside any run, which shares no rate and records no metrics.
func Standalone(options Options) Env {
	return Env{
		Options:  options,
		Wait:     func(ctx context.Context) error { return ctx.Err() },
		Throttle: func(context.Context, time.Duration) {},
		Observe:  func(string, time.Duration) {},
		Retried:  func() {},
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

type progressKey struct{}

// WithProgress attaches the function that Answered calls. It must be safe for concurrent use.
func WithProgress(ctx context.Context, answered func(Request)) context.Context {
	return context.WithValue(ctx, progressKey{}, answered)
}

// Answered lets progress move before a slow call returns. It may be called several times
// for a request, or never. [Pool.Each] calls it.
func Answered(ctx context.Context, request Request) {
	if answered, ok := ctx.Value(progressKey{}).(func(Request)); ok && ctx.Err() == nil {
		answered(request)
	}
}
