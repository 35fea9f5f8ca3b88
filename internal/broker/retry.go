package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/retry"
)

const (
	firstTimeout = 2 * time.Second
	maxTimeout   = 30 * time.Second
	// maxWait is how long a command waits for NATS to come back.
	maxWait = time.Minute
	// A restarting cluster may deny for a moment that a stream exists.
	maxMissingWait = 10 * time.Second

	errCodeBatchIncomplete jetstream.ErrorCode = 10176
)

// errStale makes Do try again, as after an answer that has a gap or comes from a replica that lags.
var errStale = errors.New("a NATS replica is behind")

// Do repeats a request until NATS answers it. Each attempt gets a deadline, which grows.
func (c *Conn) Do(ctx context.Context, attempt func(context.Context) error) error {
	start, timeout := time.Now(), firstTimeout
	for n := 1; ; n++ {
		if c.storageDisabled() {
			return c.storageError()
		}
		denied := c.denied.Load()
		bounded, cancel := context.WithTimeout(ctx, timeout)
		err := attempt(bounded)
		expired := bounded.Err() != nil
		cancel()
		waited := time.Since(start)
		switch latest := c.denied.Load(); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case c.storageError() != nil && (expired || isTransient(err) || isServerError(err)):
			return c.storageError()
		case expired && latest != denied:
			return fmt.Errorf("%w; docs/nats.md lists the permissions of each role", *latest)
		case errors.Is(err, jetstream.ErrStreamNotFound) && waited < maxMissingWait:
			// Try again.
		case !expired && !isTransient(err):
			return err
		case waited > maxWait && !c.options.Patient:
			return fmt.Errorf("NATS has not answered for %s: %w; see that it is up and has room on its disk", maxWait, err)
		}
		if expired {
			timeout = min(timeout*3/2, maxTimeout)
		}
		if waited > 3*time.Second {
			c.warn(err)
		}
		if retry.Sleep(ctx, retry.Backoff(n, 4*time.Millisecond, 250*time.Millisecond)) != nil {
			return context.Cause(ctx)
		}
	}
}

func (c *Conn) warn(err error) {
	if now, last := time.Now().Unix(), c.warned.Load(); now-last >= 10 && c.warned.CompareAndSwap(last, now) {
		slog.Warn("waiting for NATS", "error", err)
	}
}

func isTransient(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.Code == 503 || api.Code == 429 || api.ErrorCode == errCodeBatchIncomplete ||
			// Another conditional write is in flight, as when replicas test the fence together.
			api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant
	}
	for _, known := range []error{
		errStale, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting,
		nats.ErrDisconnected, nats.ErrSlowConsumer, jetstream.ErrNoStreamResponse, jetstream.ErrAsyncPublishTimeout,
	} {
		if errors.Is(err, known) {
			return true
		}
	}
	return isUnreachable(err)
}

func isServerError(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.Code == 500
}

func isUnreachable(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	// TLS alerts arrive as an OpError too, and waiting cures none of them.
	return ok && network.Op != "remote error" || errors.Is(err, nats.ErrNoServers) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe)
}
