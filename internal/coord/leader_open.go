package coord

import (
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

// ErrImporting refuses all else while tracking is only part of an export.
var ErrImporting = Refuse("an import was cut off, so tracking is incomplete; import the file again")

// A Refusal is an error that trying again as it is will not cure.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return r.Message }

// Refuse builds a Refusal.
func Refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// open stores a new run in place of the latest, and returns the one that it replaced.
func (m *Migration) open(ctx context.Context, run *kv.Run, rebind bool) (previous *kv.Run, err error) {
	run.User, run.Definition = whoAmI(), item.Shorten(m.Def.File.Path, 300)
	for least := run.Number; ; {
		if previous, err = m.Store.Run(ctx); err != nil {
			return nil, err
		}
		if err := m.admit(ctx, previous, run, rebind); errors.Is(err, kv.ErrConflict) {
			continue
		} else if err != nil {
			return nil, err
		}
		held, err := m.Heartbeat.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		run.Number, run.Phase, run.Owner = max(previous.Number+1, least), kv.Discovering, held.Holder
		run.Opened, run.Fingerprint, run.State = time.Now().UTC(), m.Fingerprint, previous.State
		if run.Kind == kv.Migrate || run.Kind == kv.Replay || run.Kind == kv.Import {
			// Refuse the rollback commands that were published before this run opened.
			latest, err := m.Commands.Latest(ctx)
			if err != nil {
				return nil, err
			}
			run.State.SpendCommands(latest)
		}
		// Not cancellable: a run that may have opened has to be stopped properly.
		if err = m.Store.Open(context.WithoutCancel(ctx), previous, run); !errors.Is(err, kv.ErrConflict) {
			return previous, err
		}
	}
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
	unbound := m.checkBinding(previous.State, nil, rebind)
	switch {
	case previous.State.Importing && run.Kind != kv.Import && run.Kind != kv.Forget:
		return ErrImporting
	case run.Command.Seq > 0 && previous.State.Spent.Covers(run.Command):
		return Refuse("the command has been served, or was published before the latest run opened; publish it again if it is still meant")
	case run.UndoRun > previous.Number:
		return Refuse("there is no run %d; the latest is %d", run.UndoRun, previous.Number)
	case run.Command.Seq > 0 && unbound != nil:
		return fmt.Errorf("%w: %s", ErrWrongDestinations, unbound.Error())
	case !previous.Live():
		return nil
	case run.Kind == kv.Rollback && previous.Kind != kv.Rollback && previous.Kind.Batched():
		// A rollback stops a live run, but not one that would then be refused itself.
		return unbound
	case run.Command.Seq > 0 && previous.Command.Seq == run.Command.Seq && previous.Phase == kv.Sealed:
		// The command came again because its owner is gone. A new run picks up what is left.
		return nil
	}
	worker, err := m.liveWorker(ctx, previous)
	if err != nil || worker == nil {
		return err
	}
	if latest, err := m.Store.Run(ctx); err != nil {
		return err
	} else if latest.ID != previous.ID || !latest.Live() {
		return kv.ErrConflict
	}
	return fmt.Errorf("%s run %d is live, held by %s; wait for it, or end it with `jetferry stop %s`", previous.Kind, previous.Number, worker, m.Name)
}

// liveWorker gives a live process that is taking the run forward, if there is one.
func (m *Migration) liveWorker(ctx context.Context, run *kv.Run) (*lease.Holder, error) {
	candidates := []lease.Holder{run.Owner}
	if run.Phase == kv.Sealed {
		ledger := m.Store.Monitor(run)
		if err := ledger.Sync(ctx); err != nil || ledger.Finished() {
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
	for undecided := true; undecided; {
		undecided = false
		for i, watch := range watches {
			if err := watch.Poll(ctx); err != nil {
				return nil, err
			}
			// A service outlives its runs, so being alive is not enough for the owner.
			if watch.Moved && !watch.Gone && (i > 0 || slices.Contains(watch.Latest.Leads, run.ID)) {
				return &candidates[i], nil
			}
			undecided = undecided || !watch.Gone && !watch.Moved
		}
		if undecided {
			if err := retry.Sleep(ctx, 2*pollEvery); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}
