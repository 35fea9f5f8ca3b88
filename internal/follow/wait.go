package follow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/retry"
)

const (
	// patience is how long Wait gives a follower to start.
	patience = 5 * time.Second
	// vainRounds is how many rounds in a row may finish no failed item before a wait is answered.
	vainRounds = 3
)

// CaughtUp is how a wait ended for one migration.
type CaughtUp struct {
	Name string `json:"name"`
	// Unfinished counts the items that are failed or pending all the same.
	Unfinished int `json:"unfinished"`
	// Prunes says that deletes are applied too.
	Prunes bool `json:"prunes"`
	// BrokenKeys describes the foreign keys of its follower's tables that do not hold.
	BrokenKeys string `json:"broken_keys,omitzero"`
}

// A question is one rise of a follower's Asked.
type question struct {
	follower string
	number   int
}

// Wait returns once the followers have applied all that the sources had committed before the call.
func Wait(ctx context.Context, migrations []*coord.Migration) ([]CaughtUp, error) {
	asked := map[string]question{}
	attended, told := time.Now(), ""
	for {
		fs, err := ask(ctx, migrations, asked)
		if err != nil {
			return nil, err
		}
		var results []CaughtUp
		for _, m := range migrations {
			if record := fs.Of(m.Name); record != nil && record.Answer.To >= asked[m.Name].number {
				results = append(results, CaughtUp{m.Name, record.Answer.Unfinished[m.Name], record.Prunes, record.Answer.BrokenKeys})
			}
		}
		if len(results) == len(migrations) {
			return results, nil
		}
		name, status, err := leastReady(ctx, fs, migrations)
		switch {
		case err != nil:
			return nil, err
		case status.State == Halted, !status.State.IsLive() && time.Since(attended) > patience:
			return nil, fmt.Errorf("nobody follows %s: %s", name, status.Reason)
		case status.State.IsLive():
			attended = time.Now()
		}
		if status.Reason != told && status.State.IsLive() && status.Reason != "" {
			slog.Warn("the follower is held up", "migration", name, "reason", status.Reason)
		}
		told = status.Reason
		if err := retry.Sleep(ctx, readEvery/4); err != nil {
			return nil, err
		}
	}
}

// ask puts a question to the follower of each migration, unless that one has had it.
func ask(ctx context.Context, migrations []*coord.Migration, asked map[string]question) (*kv.Followers, error) {
	var added map[string]question
	fs, err := migrations[0].Followers().Update(ctx, func(fs *kv.Followers) bool {
		added = map[string]question{}
		for _, m := range migrations {
			if record := fs.Of(m.Name); record != nil && record.ID != asked[m.Name].follower {
				record.Asked++
				added[m.Name] = question{record.ID, record.Asked}
			}
		}
		return len(added) > 0
	})
	maps.Copy(asked, added)
	return fs, err
}

// leastReady gives a migration that nobody follows, or else one whose follower is held up, or else any.
func leastReady(ctx context.Context, fs *kv.Followers, migrations []*coord.Migration) (name string, worst Status, _ error) {
	heartbeat := migrations[0].Heartbeat
	replicas, err := heartbeat.Replicas(ctx)
	for _, m := range migrations {
		status := Describe(fs, m.Name, replicas, heartbeat.Now())
		if status == nil {
			status = &Status{State: Stopped, Reason: "start `jetferry run --follow`, or name only the migrations that are followed"}
		}
		if !status.State.IsLive() {
			return m.Name, *status, err
		}
		if worst.Reason == "" {
			name, worst = m.Name, *status
		}
	}
	return name, worst, err
}

// answer applies everything, and tries the failed items for as long as that finishes any.
func (f *follower) answer(ctx context.Context, asked int) error {
	for _, m := range f.members {
		if err := m.checkScan(ctx); err != nil {
			return err
		}
	}
	if err := f.round(ctx, everything); err != nil {
		return err
	}
	answer := kv.Answer{To: asked}
	for fewest, vain := math.MaxInt, 0; ; vain++ {
		left := 0
		answer.Unfinished, left = f.unfinished()
		if left < fewest {
			fewest, vain = left, 0
		}
		if left == 0 && !f.hasRefsInDoubt() || vain == vainRounds {
			break
		}
		if err := f.round(ctx, allFailures); err != nil {
			return err
		}
	}
	var defs []*definition.Migration
	for _, m := range f.members {
		defs = append(defs, m.Def)
	}
	err := coord.ValidateKeys(ctx, defs)
	if broken, ok := errors.AsType[coord.BrokenKeys](err); ok {
		answer.BrokenKeys, err = storedReason(broken.Error()), nil
	}
	if err == nil {
		err = f.save(ctx, func(record *kv.Follower) { record.Answer = answer })
	}
	if err == nil {
		f.answered = asked
	}
	return err
}

func (f *follower) unfinished() (byName map[string]int, all int) {
	byName = map[string]int{}
	for _, m := range f.members {
		if n := m.tally.Unfinished(); n > 0 {
			byName[m.Name], all = n, all+n
		}
	}
	return byName, all
}
