package rollback

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
)

// maxOffers is how often a command is offered to rollbackers with other destinations before it counts as refused.
// Until then, later commands wait behind it.
const maxOffers = 12

// A Commander serves one migration's rollback commands, one at a time over all replicas.
type Commander struct {
	Migration *coord.Migration
	// Run calls this package's Run, once other migrations allow it.
	Run func(context.Context, Options) (coord.Report, error)
	// Done is told of each rollback that ended.
	Done func(coord.Report)
}

// Serve takes commands until accepting ends. A rollback under way goes on until ctx ends,
// and is then left for another replica.
func (c Commander) Serve(ctx, accepting context.Context) {
	m := c.Migration
	for accepting.Err() == nil {
		consumer, err := m.Commands.Consumer(accepting, m.Heartbeat.TTL)
		for err == nil && accepting.Err() == nil {
			var message jetstream.Msg
			message, err = events.Next(accepting, consumer)
			if message != nil {
				c.handle(ctx, message)
			}
		}
		if accepting.Err() == nil {
			slog.Debug("waiting for rollback commands again", "migration", m.Name, "error", err)
		}
		_ = retry.Sleep(accepting, 250*time.Millisecond)
	}
}

func (c Commander) handle(ctx context.Context, message jetstream.Msg) {
	m := c.Migration
	meta, err := message.Metadata()
	if err != nil {
		return
	}
	log := slog.With("migration", m.Name, "command", meta.Sequence.Stream)
	stop := events.KeepAlive(message, m.Heartbeat.TTL)
	position := kv.CommandPosition{Seq: meta.Sequence.Stream, Time: meta.Timestamp}
	served, err := c.wasServed(ctx, position)
	if err == nil && served {
		err = c.ensureResult(ctx)
	} else if err == nil {
		err = c.serve(ctx, message.Data(), position)
	}
	if _, refused := errors.AsType[*coord.Refusal](err); refused || errors.Is(err, coord.ErrWrongDestinations) && meta.NumDelivered >= maxOffers {
		err = m.Node.PublishRefusal(ctx, m.Name, message.Data(), position, err)
	}
	stop()

	switch {
	case err == nil:
		// If this fails, the command comes again and is found to be served.
		_ = message.Ack()
	case ctx.Err() != nil:
		_ = message.Nak()
	default:
		wait := retry.Backoff(int(meta.NumDelivered), time.Second, time.Minute)
		log.Error("rollback did not finish, and is tried again", "in", wait.Round(time.Millisecond).String(), "error", err)
		_ = message.NakWithDelay(wait)
	}
}

// wasServed reports whether the latest run has served the command, or was stopped by hand.
func (c Commander) wasServed(ctx context.Context, position kv.CommandPosition) (bool, error) {
	run, err := c.Migration.Store.Run(ctx)
	return err == nil && run.Command.Seq == position.Seq && run.State.Spent.Covers(position), err
}

// ensureResult makes up for a leader that was killed between the end of the latest run and its result.
func (c Commander) ensureResult(ctx context.Context) error {
	monitor, err := c.Migration.Monitor(ctx)
	if err != nil {
		return err
	}
	return c.Migration.PublishMissedResult(ctx, monitor.Summed())
}

func (c Commander) serve(ctx context.Context, data []byte, position kv.CommandPosition) error {
	command, err := events.ParseCommand(data)
	if err != nil {
		return coord.Refuse("%v", err)
	}
	report, err := c.Run(ctx, Options{Command: command, Position: position})
	switch {
	case report.Run > 0:
		c.Done(report)
	case err == nil:
		// With no run to give the command a result, a refusal does.
		return coord.Refuse("none of the %d items of run %d can be undone, so nothing was changed; item %s: %s",
			report.Failed, command.Run, report.Causes[0].Item, report.Causes[0].Message)
	}
	return err
}
