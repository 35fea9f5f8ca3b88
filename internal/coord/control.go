package coord

import (
	"context"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
)

// Stop ends a run, or gives kv.ErrEnded. A rollback command that is stopped is not tried again.
func (m *Migration) Stop(ctx context.Context, run *kv.Run) error {
	commandOpen := run.Kind == kv.Rollback && run.Command.Seq > 0 && !run.State.Spent.Covers(run.Command)
	if commandOpen && !run.Live() {
		// The command is between two tries.
		return m.Store.SpendCommand(ctx, run)
	}
	return m.changeAndWait(ctx, run, func(run *kv.Run) {
		run.Phase, run.Reason = kv.Stopped, "`jetferry stop` was given"
		if run.Command.Seq > 0 {
			run.State.SpendCommands(run.Command)
		}
	})
}

// Pause makes the replicas wait, or gives kv.ErrEnded.
func (m *Migration) Pause(ctx context.Context, run *kv.Run) error {
	return m.changeAndWait(ctx, run, func(run *kv.Run) { run.Paused = true })
}

// Resume ends a pause, or gives kv.ErrEnded.
func (m *Migration) Resume(ctx context.Context, run *kv.Run) error {
	_, err := m.Store.Update(ctx, run.ID, func(run *kv.Run) { run.Paused = false })
	return err
}

// changeAndWait changes a run, and waits until the replicas that are alive have settled their batches.
func (m *Migration) changeAndWait(ctx context.Context, run *kv.Run, change func(*kv.Run)) error {
	run, err := m.Store.Update(ctx, run.ID, change)
	if err != nil {
		return err
	}
	monitor := m.Store.Monitor(run)
	for {
		if err := monitor.Sync(ctx); err != nil {
			return err
		}
		replicas, err := m.Heartbeat.Replicas(ctx)
		if err != nil {
			return err
		}
		busy := false
		for _, holder := range monitor.Held() {
			for _, r := range replicas {
				busy = busy || r.WorksOn(holder)
			}
		}
		resumed := monitor.Run.Live() && !monitor.Run.Paused
		if resumed {
			return nil
		}
		if !busy {
			return errors.Join(m.account(ctx, monitor), m.PublishUnledResult(ctx, monitor))
		}
		if err := retry.Sleep(ctx, 2*pollEvery); err != nil {
			return err
		}
	}
}

// account leaves a run that another has replaced to that one's leader.
func (m *Migration) account(ctx context.Context, monitor *kv.Monitor) error {
	if err := m.Store.Account(ctx, monitor); !errors.Is(err, kv.ErrEnded) {
		return err
	}
	return nil
}

// StopForError stops a run for a worker's error. Where NATS cannot store even that, a leader in
// this process still hears of it, and does not wait for ever.
func (m *Migration) StopForError(ctx context.Context, run *kv.Run, cause error) error {
	err := m.Store.Stop(ctx, run.ID, cause.Error())
	if err != nil && m.Heartbeat.Leads(run.ID) {
		m.unstoppedErrors.LoadOrStore(run.ID, cause)
	}
	if err != nil || m.Heartbeat.Leads(run.ID) {
		return err
	}
	monitor := m.Store.Monitor(run)
	if err := monitor.Sync(ctx); err != nil {
		return err
	}
	return m.PublishUnledResult(ctx, monitor)
}

// EndIfDone ends the monitor's run if all of it is settled, or too much of it has failed.
// Whoever notices first does so, and until then keeps its ledger up to date.
func (m *Migration) EndIfDone(ctx context.Context, monitor *kv.Monitor) (err error) {
	switch run := monitor.Run; {
	case !run.Live():
		return nil
	case run.MaxFailures != nil && monitor.Totals().Failed > *run.MaxFailures:
		err = m.Store.Stop(ctx, run.ID, fmt.Sprintf("more than %d items failed, the ceiling that max_failures sets", *run.MaxFailures))
	case monitor.Finished():
		err = m.Store.Finish(ctx, monitor)
	case monitor.CheckpointDue():
		_, err = m.Store.Update(ctx, run.ID, func(run *kv.Run) { run.Advance(monitor.Checkpoint()) })
		if errors.Is(err, kv.ErrEnded) {
			err = nil
		}
	default:
		return nil
	}
	if err := errors.Join(err, monitor.Sync(ctx)); err != nil {
		return err
	}
	return m.PublishUnledResult(ctx, monitor)
}
