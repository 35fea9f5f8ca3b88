// Package follow keeps applying a source's changes after the first run. It decides which runs are due and
// what they read. The runs themselves are ordinary ones, so they have the same tracking and promises.
//
// Start at Run. A follower works in rounds (round.go), each with one short run for every migration that has
// changes. A database's log says which rows those are (database.go, window.go), and any other source is polled.
// The follower's record (record.go) has the log's position. Other processes reach the follower through it (control.go, wait.go).
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
)

const (
	// roundEvery is the least time from one round's start to the next. Each run has a fixed cost, which more changes then share.
	roundEvery = 200 * time.Millisecond
	// tickEvery is how often an idle log is looked at, which lets its server drop what others have written.
	tickEvery = 5 * time.Second
	// maxBackoff bounds the wait after rounds that have failed.
	maxBackoff = 30 * time.Second
)

// Options say how sources are followed.
type Options struct {
	// Every is the time between two polls of a source.
	Every time.Duration
	// Poll has even those polled that a log could serve.
	Poll bool
}

// Env is what a follower needs from the engine.
type Env struct {
	// Migrations are connected, and in dependency order.
	Migrations []*coord.Migration
	// Lead leads some runs as one command would. first says that they are the follower's first.
	Lead func(ctx context.Context, runs []MigrationRun, first bool) ([]coord.Report, error)
	// Applied is told now and then of what a migration's later runs have done.
	Applied func(coord.Report)
}

// A MigrationRun is one migration's part in a round.
type MigrationRun struct {
	Migration *coord.Migration
	Options   discover.Options
}

// A follower belongs to the goroutine of Run, but for the fields that say otherwise.
type follower struct {
	Options
	env        Env
	runOptions discover.Options
	store      kv.FollowerStore
	heartbeat  *lease.Heartbeat
	// id names its record, and holder this process there.
	id     string
	holder lease.Holder

	// members has all the migrations, and recorded those of them that it holds in its record.
	members, recorded []*member
	databases         []*database
	// saved and reported are when it last stored its positions, and called Env.Applied.
	saved, reported time.Time
	// answered is the latest wait that it has served.
	answered int
	// hadWindows says that the logs' first windows are applied. Retries wait for that: those windows have the items
	// that a killed follower has left pending, for which a retry would scan.
	hadWindows bool

	// seen is the record as last read, and trouble the error that holds it up. Any goroutine may use them, and wake.
	seen    atomic.Pointer[kv.Follower]
	trouble atomic.Pointer[string]
	wake    chan struct{}
}

var errStopped = errors.New("`jetferry stop` was given")

// Run makes the first runs, and then applies changes until ctx ends or `jetferry stop` is given, neither of which is
// an error once the first runs are done. The reports sum up all runs, and are valid beside an error.
func Run(ctx context.Context, env Env, runOptions discover.Options, o Options) ([]coord.Report, error) {
	first := env.Migrations[0]
	f := &follower{Options: o, env: env, runOptions: runOptions, store: first.Followers(), heartbeat: first.Heartbeat, wake: make(chan struct{}, 1)}
	if err := f.addMembers(); err != nil {
		return nil, err
	}
	if err := f.claim(ctx); err != nil {
		return nil, err
	}
	following, end := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { end(f.watchRecord(following)) })

	err := f.start(following)
	started := err == nil
	if started {
		err = f.keepUp(following)
	}
	err = cmp.Or(context.Cause(following), err)
	end(nil)
	watching.Wait()
	if ctx.Err() != nil {
		f.leave(ctx, "interrupted")
	} else {
		f.leave(ctx, err.Error())
	}
	if started && (ctx.Err() != nil || errors.Is(err, errStopped)) {
		err = nil
	}
	return f.totals(), err
}

// start opens the logs and makes the first runs, so that no change falls between the two.
func (f *follower) start(ctx context.Context) error {
	for _, db := range f.databases {
		if err := db.check(ctx); err != nil {
			return err
		}
	}
	if err := f.openLogs(ctx); err != nil {
		return err
	}
	if err := f.firstRound(ctx); err != nil {
		return err
	}
	if err := f.buildIndexes(ctx); err != nil {
		return err
	}
	f.reported = time.Now()
	return f.save(ctx, func(record *kv.Follower) { record.Copied = true })
}

// keepUp leads rounds until ctx ends, or until one fails in a way that no later one would mend.
func (f *follower) keepUp(ctx context.Context) error {
	defer f.heartbeat.Doing(fmt.Sprintf("following %s", f.name()))()
	for failures := 0; ; {
		if err := f.awaitWork(ctx); err != nil {
			return err
		}
		began := time.Now()
		err := f.work(ctx)
		pause := roundEvery - time.Since(began)
		switch {
		case err == nil:
			failures = 0
			if f.trouble.Swap(nil) != nil {
				slog.Info("following again")
			}
		case ctx.Err() != nil || isPermanent(err):
			return err
		default:
			failures++
			pause = retry.Backoff(failures, roundEvery, maxBackoff)
			f.trouble.Store(new(err.Error()))
			slog.Warn("the changes wait, and are tried again", "in", pause.Round(time.Millisecond).String(), "error", err)
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func (f *follower) work(ctx context.Context) error {
	defer f.tidy()
	if asked := f.seen.Load().Asked; asked > f.answered && f.hadWindows {
		return f.answer(ctx, asked)
	}
	if err := f.round(ctx, whatIsDue); err != nil {
		return err
	}
	if !f.hadWindows {
		f.hadWindows = true
		slog.Info("following; `jetferry wait` returns once the destination has caught up", "migrations", len(f.members))
	}
	if time.Since(f.saved) < saveEvery {
		return nil
	}
	return f.save(ctx)
}

func isPermanent(err error) bool {
	_, refused := errors.AsType[*coord.Refusal](err)
	_, invalid := errors.AsType[*definition.Error](err)
	_, permanent := errors.AsType[*retry.Permanent](err)
	return refused || invalid || permanent || errors.Is(err, kv.ErrDamaged)
}

// awaitWork returns once a round is due, and the follower is not paused.
func (f *follower) awaitWork(ctx context.Context) error {
	for {
		wait := tickEvery
		if !f.seen.Load().Paused {
			wait = time.Until(f.nextDue())
		}
		if wait <= 0 {
			return ctx.Err()
		}
		select {
		case <-f.wake:
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (f *follower) nextDue() time.Time {
	if !f.hadWindows || f.seen.Load().Asked > f.answered || f.trouble.Load() != nil || f.hasRefsInDoubt() {
		return time.Time{}
	}
	next := f.reported.Add(reportEvery)
	for _, db := range f.databases {
		next = earlier(next, db.due())
	}
	for _, m := range f.members {
		next = earlier(next, earlier(m.pollDue(), m.retryDue()))
	}
	return next
}

// never is later than any time that is due.
var never = time.Unix(1<<40, 0)

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (f *follower) wakeUp() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *follower) name() string {
	if len(f.members) == 1 {
		return f.members[0].Name
	}
	return fmt.Sprintf("%d migrations", len(f.members))
}
