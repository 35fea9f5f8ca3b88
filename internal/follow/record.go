package follow

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

const (
	// readEvery is how often the record is read for what other processes ask.
	readEvery = 200 * time.Millisecond
	// saveEvery is the least time between two writes of the positions, and of the lag. After a kill, so much is read again.
	saveEvery = time.Second
)

// claim makes this process the holder of a record with exactly its members. It stores the names of the logs before anything is made at a source.
func (f *follower) claim(ctx context.Context) error {
	held, err := f.heartbeat.Acquire(ctx)
	if err != nil {
		return err
	}
	f.holder = held.Holder
	ended := map[string]bool{f.holder.ID: true}
	for {
		var rival *lease.Holder
		var refusal error
		_, err := f.store.Update(ctx, func(fs *kv.Followers) bool {
			rival, refusal = f.rivalIn(fs, ended), f.haltedIn(fs)
			if rival != nil || refusal != nil {
				return false
			}
			f.takeRecord(fs)
			return true
		})
		if err := cmp.Or(err, refusal); err != nil {
			return err
		}
		if rival == nil {
			return dropUnusedLogs(ctx, f.members[0].Migration)
		}
		alive, err := isAlive(ctx, f.heartbeat, rival.ID)
		if err != nil {
			return err
		}
		if alive {
			return coord.Refuse("%s follows some of these migrations already; end it with `jetferry stop`", rival)
		}
		ended[rival.ID] = true
	}
}

// rivalIn gives a process that may be following one of the members.
func (f *follower) rivalIn(fs *kv.Followers, ended map[string]bool) *lease.Holder {
	for _, m := range f.recorded {
		if record := fs.Of(m.Name); record != nil && record.Holder != nil && !ended[record.Holder.ID] {
			return record.Holder
		}
	}
	return nil
}

func (f *follower) haltedIn(fs *kv.Followers) error {
	for _, m := range f.recorded {
		if kind := fs.Halted[m.Name]; kind != "" {
			return coord.Refuse("%s", haltedReason(m.Name, kind))
		}
	}
	return nil
}

func haltedReason(migration string, kind kv.Kind) string {
	return "following has stopped for `" + string(kind) + "` of " + migration + ", whose work it would undo; to allow it again, give `jetferry resume " + migration + "`"
}

// isAlive waits until a process's heartbeat has moved, or has stood still for its lease.
func isAlive(ctx context.Context, heartbeat *lease.Heartbeat, id string) (bool, error) {
	watch := heartbeat.Watch(id)
	for {
		if err := watch.Poll(ctx); err != nil || watch.Gone || watch.Moved {
			return !watch.Gone, err
		}
		if err := retry.Sleep(ctx, readEvery/4); err != nil {
			return false, err
		}
	}
}

// takeRecord goes on with the record of the first member that has one. Members of other records start afresh.
func (f *follower) takeRecord(fs *kv.Followers) {
	var record *kv.Follower
	for _, m := range f.recorded {
		other := fs.Of(m.Name)
		record = cmp.Or(record, other)
		m.isNew = other == nil
		if other != nil && other != record {
			delete(other.Members, m.Name)
		}
	}
	if record == nil {
		record = &kv.Follower{ID: rand.Text()}
		fs.List = append(fs.List, record)
	}
	for _, m := range f.recorded {
		m.stored = kv.Member{Polled: record.Members[m.Name].Polled}
	}
	logs := map[string]kv.Log{}
	for _, db := range f.databases {
		db.takeLog(record, logs)
	}
	// The logs that are no longer used stay listed until they are dropped.
	for name, log := range record.Logs {
		logs[name] = cmp.Or(logs[name], log)
	}
	record.Logs, record.Members = logs, map[string]kv.Member{}
	for _, m := range f.recorded {
		record.Members[m.Name] = m.stored
	}
	record.Holder, record.Prunes, record.Reason, record.Paused, record.Stopping = &f.holder, f.runOptions.Prune, "", false, false
	record.Copied = false
	f.id, f.answered = record.ID, record.Answer.To
	f.seen.Store(record)
}

// takeLog goes on with the log that a member had at this address, and adds it to those that are taken.
func (db *database) takeLog(record *kv.Follower, taken map[string]kv.Log) {
	db.name = "jetferry_" + strings.ToLower(rand.Text()[:12])
	db.stored = kv.Log{Address: addressOf(db.target), Drop: db.server.DropStatement(db.name)}
	for _, m := range db.members {
		name := record.Members[m.Name].Log
		if _, isTaken := taken[name]; !isTaken && record.Logs[name].Address == db.stored.Address {
			db.name, db.stored = name, record.Logs[name]
			break
		}
	}
	db.stored.Migration = db.members[0].Name
	db.behind = cmp.Or(db.stored.CaughtUp, time.Now())
	taken[db.name] = db.stored
	for _, m := range db.members {
		if earlier := record.Members[m.Name]; earlier.Log == db.name {
			m.stored = earlier
		}
		m.stored.Log = db.name
	}
}

var errReplaced = coord.Refuse("this follower was silent for its lease, so another process has stopped it or taken its place")

// ownIn gives nil unless this process still holds its record.
func (f *follower) ownIn(fs *kv.Followers) *kv.Follower {
	i := slices.IndexFunc(fs.List, func(record *kv.Follower) bool {
		return record.ID == f.id && record.Holder != nil && record.Holder.ID == f.holder.ID
	})
	if i < 0 || len(fs.List[i].Members) < len(f.recorded) {
		return nil
	}
	return fs.List[i]
}

// update changes the record, or gives errReplaced.
func (f *follower) update(ctx context.Context, change func(*kv.Follower)) error {
	var own *kv.Follower
	_, err := f.store.Update(ctx, func(fs *kv.Followers) bool {
		own = f.ownIn(fs)
		if own != nil {
			change(own)
		}
		return own != nil
	})
	if err == nil && own == nil {
		return errReplaced
	}
	return err
}

// save stores how far the logs are applied, and only then lets the servers drop them.
func (f *follower) save(ctx context.Context, more ...func(*kv.Follower)) error {
	err := f.update(ctx, func(record *kv.Follower) {
		for _, m := range f.recorded {
			record.Members[m.Name] = m.stored
		}
		for _, db := range f.databases {
			db.stored.LagMS = db.lag().Milliseconds()
			record.Logs[db.name] = db.stored
		}
		for _, change := range more {
			change(record)
		}
	})
	if err != nil {
		return err
	}
	f.saved = time.Now()
	for _, db := range f.databases {
		if db.collector != nil {
			db.collector.Confirm(changelog.Position(db.stored.Position))
		}
	}
	return nil
}

const heldRemedy = "follow again, or end that with `jetferry stop --release`"

// leave closes the logs and gives up the record. If that fails, the next follower waits out the lease.
func (f *follower) leave(ctx context.Context, reason string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = f.save(ctx)
	for _, db := range f.databases {
		db.close()
	}
	held := false
	fs, err := f.store.Update(ctx, func(fs *kv.Followers) bool {
		own := f.ownIn(fs)
		if own != nil {
			held = true
			own.Holder, own.Reason = nil, storedReason(reason)
		}
		return own != nil
	})
	holdsLog := func(db *database) bool { return db.stored.Drop != "" && db.stored.Position != "" }
	switch {
	case err != nil || !held || !slices.ContainsFunc(f.databases, holdsLog):
	case f.haltedIn(fs) != nil:
		slog.Warn("unless all of this follower's migrations are rolled back whole or forgotten, the source keeps its log, which fills its disk; " + heldRemedy)
	default:
		slog.Warn("the source keeps its log for this follower, which fills its disk; " + heldRemedy)
	}
}

func storedReason(reason string) string { return item.Shorten(reason, 1000) }

// read gives the record, or why this process must not go on.
func (f *follower) read(ctx context.Context) (*kv.Follower, error) {
	fs, err := f.store.Read(ctx)
	if err != nil {
		return nil, err
	}
	own := f.ownIn(fs)
	switch halted := f.haltedIn(fs); {
	case halted != nil:
		return nil, halted
	case own == nil:
		return nil, errReplaced
	case own.Stopping:
		return nil, &retry.Permanent{Err: errStopped}
	}
	return own, nil
}

// allowed is discover.Follow.Allowed. A rollback halts the follower once its own run is open, so one of the two sees the other.
func (f *follower) allowed(ctx context.Context) error {
	for {
		own, err := f.read(ctx)
		if err != nil || !own.Paused {
			return err
		}
		if err := retry.Sleep(ctx, readEvery); err != nil {
			return err
		}
	}
}

// watchRecord runs beside the rounds. It passes on what other processes ask, stores the lag, and returns why the follower must end.
func (f *follower) watchRecord(ctx context.Context) error {
	var shown time.Time
	for retry.Sleep(ctx, readEvery) == nil {
		own, err := f.read(ctx)
		if isPermanent(err) {
			return err
		}
		if err != nil {
			continue
		}
		if before := f.seen.Swap(own); before.Asked != own.Asked || before.Paused != own.Paused {
			f.wakeUp()
		}
		if time.Since(shown) >= saveEvery && f.show(new(*own)) {
			shown = time.Now()
			_ = f.update(ctx, func(record *kv.Follower) { f.show(record) }) // The next read meets the same error.
		}
	}
	return nil
}

// show puts the lag and any trouble in a record, and reports whether that changed it.
func (f *follower) show(record *kv.Follower) (changed bool) {
	reason := ""
	if trouble := f.trouble.Load(); trouble != nil {
		reason = storedReason(*trouble)
	}
	logs := maps.Clone(record.Logs)
	for _, db := range f.databases {
		log := logs[db.name]
		log.LagMS = db.lag().Milliseconds()
		logs[db.name] = log
	}
	changed = reason != record.Reason || !maps.Equal(logs, record.Logs)
	record.Reason, record.Logs = reason, logs
	return changed
}
