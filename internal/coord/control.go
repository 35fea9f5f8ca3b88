package coord

import (
	"context"

	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
)

// Stop ends a run, or gives kv.ErrEnded. A rollback command that is stopped is not tried again.
func (m *Migration) Stop(ctx context.Context, run *kv.Run) error {
	if run.Kind == kv.Rollback && !run.Live() && run.Command.Seq > 0 && !run.State.Spent.Covers(run.Command) {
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
	ledger := m.Store.Monitor(run)
	for {
		if err := ledger.Sync(ctx); err != nil {
			return err
		}
		replicas, err := m.Heartbeat.Replicas(ctx)
		if err != nil {
			return err
		}
		busy := false
		for _, claim := range ledger.Claims {
			for _, r := range replicas {
				busy = busy || claim.Holder != nil && r.WorksOn(*claim.Holder)
			}
		}
		if !busy || ledger.Run.Live() && !ledger.Run.Paused {
			return nil
		}
		if err := retry.Sleep(ctx, 2*pollEvery); err != nil {
			return err
		}
	}
}
