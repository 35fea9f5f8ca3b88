package coord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"time"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
)

// ErrWrongDestinations says that a command is left for a rollbacker with the right definition.
var ErrWrongDestinations = errors.New("this rollbacker's destinations are not those of the latest run")

// ErrImporting refuses every other run while tracking is only part of an export.
var ErrImporting = Refuse("an import was cut off, so tracking is incomplete; import the file again")

// A Refusal is an error that stays until the user changes something, so nothing retries it.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return r.Message }

// Refuse builds a Refusal.
func Refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// open stores a new run in place of the latest, and returns the one that it replaced.
func (m *Migration) open(ctx context.Context, run *kv.Run, plan Plan) (*kv.Run, error) {
	run.User, run.Definition = whoAmI(), item.Shorten(m.Def.File.Path, 300)
	lowestNumber := run.Number
	for {
		previous, err := m.Store.Run(ctx)
		if plan.Discards && errors.Is(err, kv.ErrDamaged) {
			// If this run dies, the bucket must not pass for one that is whole and empty.
			previous.State.BeginImport()
		} else if err != nil {
			return nil, err
		}
		run.Number = max(previous.Number+1, lowestNumber)
		if plan.Window {
			run.Series = cmp.Or(previous.Series, run.Number)
		}
		err = m.openAfter(ctx, previous, run, plan.Rebind)
		if !errors.Is(err, kv.ErrConflict) {
			return previous, err
		}
	}
}

// openAfter gives kv.ErrConflict if previous is no longer the latest state.
func (m *Migration) openAfter(ctx context.Context, previous, run *kv.Run, rebind bool) error {
	if err := m.admit(ctx, previous, run, rebind); err != nil {
		return err
	}
	held, err := m.Heartbeat.Acquire(ctx)
	if err != nil {
		return err
	}
	run.Phase, run.Owner, run.Opened = kv.Discovering, held.Holder, time.Now().UTC()
	run.Fingerprint, run.State = m.Fingerprint, previous.State
	// A window opens at any moment, and must not keep a command from stopping its follower.
	if run.Kind == kv.Migrate && !run.IsWindow() || run.Kind == kv.Replay || run.Kind == kv.Import {
		// Refuse the rollback commands that were published before this run opened.
		_, latest, err := m.Commands.Latest(ctx)
		if err != nil {
			return err
		}
		run.State.SpendCommands(latest)
	}
	// Not cancellable: a run that may have opened has to be stopped properly.
	return m.Store.Open(context.WithoutCancel(ctx), previous, run)
}

func whoAmI() string {
	name := strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return item.Shorten(name+"@"+host, 200)
}

// admit decides whether run may follow previous.
func (m *Migration) admit(ctx context.Context, previous, run *kv.Run, rebind bool) error {
	bindingErr := m.checkBinding(previous.State, nil, rebind)
	byCommand := run.Command.Seq > 0
	switch {
	case previous.State.Importing && run.Kind != kv.Import && run.Kind != kv.Forget:
		return ErrImporting
	case byCommand && previous.State.Spent.Covers(run.Command):
		return Refuse("the command has been served, or was published before the latest run opened; publish it again if it is still meant")
	case run.UndoRun > previous.Number:
		return Refuse("there is no run %d; the latest is %d", run.UndoRun, previous.Number)
	case byCommand && bindingErr != nil:
		return fmt.Errorf("%w: %s", ErrWrongDestinations, bindingErr.Error())
	case !previous.Live():
		return nil
	case run.Kind == kv.Rollback && previous.Kind != kv.Rollback && previous.Kind.Batched():
		// A rollback stops a live run, but not one that would then be refused itself.
		return bindingErr
	case byCommand && previous.Command.Seq == run.Command.Seq && previous.Phase == kv.Sealed:
		// The command came again because its owner is gone. A new run picks up what is left.
		return nil
	}
	worker, err := m.liveWorker(ctx, previous)
	if err != nil || worker == nil {
		return err
	}
	latest, err := m.Store.Run(ctx)
	if err != nil {
		return err
	}
	if latest.ID != previous.ID || !latest.Live() {
		return kv.ErrConflict
	}
	return fmt.Errorf("%s run %d is live, held by %s; wait for it, or end it with `jetferry stop %s`", previous.Kind, previous.Number, worker, m.Name)
}

// liveWorker gives a live process that is taking the run forward, if there is one: its owner or, once it
// is sealed, a replica. It waits until a heartbeat has moved, or all have stood still for the lease.
func (m *Migration) liveWorker(ctx context.Context, run *kv.Run) (*lease.Holder, error) {
	candidates := []lease.Holder{run.Owner}
	if run.Phase == kv.Sealed {
		monitor := m.Store.Monitor(run)
		// The next run refuses the damage, unless it replaces all tracking.
		monitor.SkipsDamage = true
		if err := monitor.Sync(ctx); err != nil || monitor.Finished() {
			return nil, err
		}
		replicas, err := m.Heartbeat.Replicas(ctx)
		if err != nil {
			return nil, err
		}
		for _, r := range replicas {
			if r.Serves[m.Queue(run.Kind).Subject] == run.Fingerprint {
				candidates = append(candidates, r.Holder)
			}
		}
	}
	watches := make([]*lease.Watch, len(candidates))
	for i, candidate := range candidates {
		watches[i] = m.Heartbeat.Watch(candidate.ID)
	}
	for {
		undecided := false
		for i, watch := range watches {
			if err := watch.Poll(ctx); err != nil {
				return nil, err
			}
			// A service outlives its runs, so being alive is not enough for the owner.
			isOwner := i == 0
			if watch.Moved && !watch.Gone && (!isOwner || slices.Contains(watch.Latest.Leads, run.ID)) {
				return &candidates[i], nil
			}
			undecided = undecided || !watch.Gone && !watch.Moved
		}
		if !undecided {
			return nil, nil
		}
		if err := retry.Sleep(ctx, 2*pollEvery); err != nil {
			return nil, err
		}
	}
}
