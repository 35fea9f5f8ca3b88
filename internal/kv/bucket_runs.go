package kv

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/format"
	"github.com/jetferry/jetferry/internal/item"
)

func (b *bucket) readRun(ctx context.Context) (*Run, error) {
	run := &Run{}
	m, err := b.nats.Get(ctx, runKey, run)
	run.revision = Revision{m.Seq}
	// An earlier format has no ledger, and would pass for tracking that is empty.
	if err == nil && run.V > 0 && run.V < format.Current {
		err = fmt.Errorf("tracking is in stored format %d; start this process again, which upgrades it", run.V)
	}
	return run, err
}

func (b *bucket) Open(ctx context.Context, previous, next *Run) error {
	b.nats.Upkeep(ctx)
	next.Fence, next.Ledger = Revision{}, previous.Ledger
	next.Ledger.Totals, next.Ledger.Base = Totals{}, previous.Ledger.Reserved
	opened, err := b.swap(ctx, runKey, b.nats.PutMsg(runKey, next).Data, previous.revision)
	next.Fence, next.revision = opened, opened
	if err == nil && previous.damaged {
		return b.resetMark(ctx, next)
	}
	return err
}

func (b *bucket) TakeOver(ctx context.Context, run *Run, earlier Checkpoint) (*Run, error) {
	if run.Ledger.Settled == run.Ledger.Reserved {
		return run, nil
	}
	earlier.Totals = Totals{}
	latest, err := b.update(ctx, run, func(latest *Run) { latest.Advance(earlier) })
	if err != nil {
		return nil, err
	}
	if latest.Ledger.Settled < latest.Ledger.Reserved {
		return nil, b.damaged(fmt.Sprintf("segment %d is older than its reservation", latest.Ledger.Settled+1))
	}
	return latest, nil
}

// errUnchanged tells swapRun that there is nothing to store.
var errUnchanged = errors.New("the run needs no change")

// swapRun changes the stored form of a run, or gives ErrEnded unless that is the latest.
// It may call change several times, and after a lost reply even on a run that has that change.
// The result keeps the known run's Fence, which is stored only once the run is Ready.
func (b *bucket) swapRun(ctx context.Context, known *Run, change func(*Run) error) (*Run, error) {
	for {
		run, err := b.Run(ctx)
		if err != nil {
			return nil, err
		}
		if run.ID != known.ID {
			// A deposed NATS leader may have given the run before.
			if b.nats.Replicated() && errors.Is(b.Confirm(ctx, run), ErrConflict) {
				continue
			}
			return run, ErrEnded
		}
		before := run.Ledger
		err = change(run)
		swap := b.nats.SwapMsg(runKey, run, run.revision.seq)
		run.Fence = run.Fence.Max(known.Fence)
		if errors.Is(err, errUnchanged) {
			return run, nil
		} else if err != nil {
			return run, err
		}
		run.revision.seq, err = b.nats.Commit(ctx, swap)
		if err == nil && (run.Ledger.Position != before.Position || run.Ledger.Begun != before.Begun || run.Ledger.Reserved != before.Reserved) {
			err = b.mark(ctx, run)
		}
		if !errors.Is(err, ErrConflict) {
			return run, err
		}
	}
}

func (b *bucket) Update(ctx context.Context, id string, change func(*Run)) (*Run, error) {
	return b.update(ctx, &Run{ID: id}, change)
}

// update is swapRun for a run that must be live.
func (b *bucket) update(ctx context.Context, known *Run, change func(*Run)) (*Run, error) {
	return b.swapRun(ctx, known, func(run *Run) error {
		if !run.Live() {
			return ErrEnded
		}
		change(run)
		if !run.Live() {
			run.Ended = time.Now().UTC()
		}
		return nil
	})
}

func (b *bucket) Stop(ctx context.Context, id, reason string) error {
	return b.end(ctx, id, func(run *Run) { run.Phase, run.Reason = Stopped, item.Shorten(reason, 4000) })
}

func (b *bucket) Finish(ctx context.Context, monitor *Monitor) error {
	return b.end(ctx, monitor.Run.ID, func(run *Run) { run.finish(monitor.Checkpoint()) })
}

func (b *bucket) Account(ctx context.Context, monitor *Monitor) error {
	run, err := b.swapRun(ctx, monitor.Run, func(run *Run) error {
		if run.Ledger.Settled == run.Ledger.Reserved {
			return errUnchanged
		}
		run.Advance(monitor.Checkpoint())
		return nil
	})
	if err != nil {
		return err
	}
	return b.mark(ctx, run)
}

func (b *bucket) end(ctx context.Context, id string, change func(*Run)) error {
	if _, err := b.Update(ctx, id, change); !errors.Is(err, ErrEnded) {
		return err
	}
	return nil
}

func (b *bucket) SpendCommand(ctx context.Context, run *Run) error {
	run.State.SpendCommands(run.Command)
	_, err := b.nats.Commit(ctx, b.nats.SwapMsg(runKey, run, run.revision.seq))
	return err
}

func (b *bucket) Confirm(ctx context.Context, run *Run) error {
	_, err := b.nats.Commit(ctx, broker.If(b.nats.DeleteMsg(confirmKey), b.nats.Subject(runKey), run.revision.seq))
	return err
}

func (b *bucket) Archive(ctx context.Context, run *Run) error {
	past := *run
	past.State, past.Reached, past.ClaimCounts, past.Witnesses, past.Ledger = MigrationState{}, nil, nil, nil, Ledger{}
	if run.IsWindow() {
		return b.archiveWindow(ctx, past)
	}
	_, err := b.nats.Commit(ctx, b.nats.PutMsg(historyPrefix+strconv.Itoa(run.Number), &past))
	return err
}

// archiveWindow adds a window to the one entry of its series.
func (b *bucket) archiveWindow(ctx context.Context, window Run) error {
	key := historyPrefix + strconv.Itoa(window.Series)
	var series Run
	stored, err := b.nats.Get(ctx, key, &series)
	if err != nil || series.Number >= window.Number {
		return err
	}
	if series.Series == window.Series {
		window.AddEarlierWindows(&series)
	}
	_, err = b.nats.Commit(ctx, b.nats.SwapMsg(key, &window, stored.Seq))
	if errors.Is(err, ErrConflict) {
		// A later run has opened.
		return ErrEnded
	}
	return err
}

func (b *bucket) History(ctx context.Context) ([]*Run, error) {
	var runs []*Run
	_, err := b.nats.Scan(ctx, b.nats.Subject(historyPrefix+"*"), 0, 0, func(m *broker.Message) error {
		run := &Run{}
		runs = append(runs, run)
		return m.Decode(run)
	})
	return runs, err
}
