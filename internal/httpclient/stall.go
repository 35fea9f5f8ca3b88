package httpclient

import (
	"context"
	"errors"
	"io"
	"time"
)

var errTimeout = errors.New("timed out")

// TimedOut reports whether a request's timeout, and not its caller, ended ctx.
func TimedOut(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errTimeout) }

// A StallTimer cancels a request that makes no progress for its timeout.
// It does not limit how long the whole request takes.
type StallTimer struct {
	timeout time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
}

// WithStallTimer starts a timer, and returns the context that it cancels.
// The caller must call Close, or close the result of Body.
func WithStallTimer(ctx context.Context, timeout time.Duration) (context.Context, *StallTimer) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(errTimeout) })
	return ctx, &StallTimer{timeout: timeout, timer: timer, cancel: cancel}
}

// Restart allows the whole timeout again.
func (s *StallTimer) Restart() { s.timer.Reset(s.timeout) }

// Close stops the timer and cancels its context.
func (s *StallTimer) Close() {
	s.timer.Stop()
	s.cancel(nil)
}

// Body wraps the body of the reply. From then on the timer runs only during a Read, so a slow
// caller causes no timeout. Read passes each error but io.EOF through classify.
func (s *StallTimer) Body(body io.ReadCloser, classify func(error) error) io.ReadCloser {
	s.timer.Stop()
	return &timedBody{body: body, stall: s, classify: classify}
}

type timedBody struct {
	body     io.ReadCloser
	stall    *StallTimer
	classify func(error) error
}

func (b *timedBody) Read(p []byte) (int, error) {
	b.stall.Restart()
	n, err := b.body.Read(p)
	b.stall.timer.Stop()
	if err != nil && err != io.EOF { //nolint:errorlint // A reader's EOF is never wrapped.
		err = b.classify(err)
	}
	return n, err
}

func (b *timedBody) Close() error {
	defer b.stall.Close()
	return b.body.Close()
}
