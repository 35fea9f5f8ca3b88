package follow

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/lease"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
)

// A Change is Stop, Pause or Resume. It applies to the whole follower of each migration, and names the migrations for which it changed anything.
type Change func(context.Context, []*coord.Migration) (changed []string, _ error)

// Stop ends the followers, and returns once they have ended.
func Stop(ctx context.Context, migrations []*coord.Migration) ([]string, error) {
	changed, err := changeHeld(ctx, migrations, func(record *kv.Follower) { record.Stopping = true })
	if err != nil {
		return nil, err
	}
	return changed, awaitEnd(ctx, migrations)
}

// Pause has the followers start no more runs.
func Pause(ctx context.Context, migrations []*coord.Migration) ([]string, error) {
	return changeHeld(ctx, migrations, func(record *kv.Follower) { record.Paused = true })
}

// Resume ends a pause, and allows the migrations to be followed again after a rollback.
func Resume(ctx context.Context, migrations []*coord.Migration) (changed []string, _ error) {
	_, err := migrations[0].Followers().Update(ctx, func(fs *kv.Followers) bool {
		changed = nil
		for _, m := range migrations {
			if record := fs.Of(m.Name); fs.Halted[m.Name] != "" || record != nil && record.Paused {
				changed = append(changed, m.Name)
			}
		}
		for _, name := range changed {
			delete(fs.Halted, name)
			if record := fs.Of(name); record != nil {
				record.Paused = false
			}
		}
		return changed != nil
	})
	return changed, err
}

func changeHeld(ctx context.Context, migrations []*coord.Migration, change func(*kv.Follower)) (changed []string, _ error) {
	_, err := migrations[0].Followers().Update(ctx, func(fs *kv.Followers) bool {
		changed = nil
		for _, m := range migrations {
			if record := fs.Of(m.Name); record != nil && record.Holder != nil {
				change(record)
				changed = append(changed, m.Name)
			}
		}
		return changed != nil
	})
	return changed, err
}

// Halt stops the followers for good, as a rollback does, and returns once they have ended.
func Halt(ctx context.Context, migrations []*coord.Migration, by kv.Kind) error {
	_, err := migrations[0].Followers().Update(ctx, func(fs *kv.Followers) (changed bool) {
		for _, m := range migrations {
			changed = fs.Halt(m.Name, by) || changed
		}
		return changed
	})
	if err != nil {
		return err
	}
	return awaitEnd(ctx, migrations)
}

// awaitEnd waits for the followers that were told to end. It gives up the records of those that have died.
func awaitEnd(ctx context.Context, migrations []*coord.Migration) error {
	for _, m := range migrations {
		var watch *lease.Watch
		for ending := true; ending; {
			var holder string
			_, err := m.Followers().Update(ctx, func(fs *kv.Followers) bool {
				record := fs.Of(m.Name)
				ending = record != nil && record.Holder != nil && (record.Stopping || fs.Halted[m.Name] != "")
				if !ending {
					return false
				}
				holder = record.Holder.ID
				ending = watch == nil || !watch.Gone || watch.ID() != holder
				if !ending {
					record.Holder, record.Reason = nil, "its process has died"
				}
				return !ending
			})
			if err == nil && ending {
				if watch == nil || watch.ID() != holder {
					watch = m.Heartbeat.Watch(holder)
				}
				err = pollSoon(ctx, watch)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func pollSoon(ctx context.Context, watch *lease.Watch) error {
	if err := retry.Sleep(ctx, readEvery/4); err != nil {
		return err
	}
	return watch.Poll(ctx)
}

// Admit refuses an ordinary run of migrations that a live process follows. A run that may go ahead lifts a halt, as it is what the halt prevents.
func Admit(ctx context.Context, migrations []*coord.Migration) error {
	first := migrations[0]
	fs, err := first.Followers().Read(ctx)
	if err != nil {
		return err
	}
	ended := map[string]bool{}
	for _, m := range migrations {
		record := fs.Of(m.Name)
		if record == nil || record.Holder == nil || ended[record.Holder.ID] {
			continue
		}
		alive, err := isAlive(ctx, first.Heartbeat, record.Holder.ID)
		if err != nil {
			return err
		}
		if alive {
			return coord.Refuse("%s is followed by %s, which applies its changes and tries its failed items again; for another run, end that with `jetferry stop`", m.Name, record.Holder)
		}
		ended[record.Holder.ID] = true
	}
	if len(fs.Halted) > 0 {
		_, err = Resume(ctx, migrations)
	}
	return err
}

// Release takes migrations from their followers, which must have been told to end. It drops what only they have needed at a source.
func Release(ctx context.Context, migrations []*coord.Migration) error {
	if err := awaitEnd(ctx, migrations); err != nil {
		return err
	}
	_, err := migrations[0].Followers().Update(ctx, func(fs *kv.Followers) (changed bool) {
		for _, m := range migrations {
			if record := fs.Of(m.Name); record != nil && record.Holder == nil {
				delete(record.Members, m.Name)
				changed = true
			}
		}
		return changed
	})
	if err != nil {
		return err
	}
	return dropUnusedLogs(ctx, migrations[0])
}

// dropUnusedLogs drops the logs that no member has, through the sources of any migration's definition.
func dropUnusedLogs(ctx context.Context, m *coord.Migration) error {
	fs, err := m.Followers().Read(ctx)
	if err != nil {
		return err
	}
	var dropped []string
	for _, record := range fs.List {
		for name, log := range record.Logs {
			if !slices.ContainsFunc(slices.Collect(maps.Values(record.Members)), func(m kv.Member) bool { return m.Log == name }) {
				dropLog(ctx, m.Def.File, name, log)
				dropped = append(dropped, name)
			}
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	_, err = m.Followers().Update(ctx, func(fs *kv.Followers) bool {
		before := len(fs.List)
		fs.List = slices.DeleteFunc(fs.List, func(record *kv.Follower) bool {
			maps.DeleteFunc(record.Logs, func(name string, _ kv.Log) bool { return slices.Contains(dropped, name) })
			return len(record.Members)+len(record.Logs) == 0
		})
		return dropped != nil || len(fs.List) < before
	})
	return err
}

// sourceTimeout bounds the wait for a source in a command that can do without it.
const sourceTimeout = 10 * time.Second

func dropLog(ctx context.Context, file *definition.File, name string, log kv.Log) {
	if log.Drop == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	server, err := serverOf(file, log)
	if err == nil {
		err = server.Drop(ctx, name)
	}
	if err != nil {
		slog.Warn("the source still keeps its log for jetferry, which fills its disk; run this statement there", "migration", log.Migration, "statement", log.Drop, "error", err)
		return
	}
	slog.Info("dropped what following had made at the source", "migration", log.Migration, "name", name)
}

// serverOf finds a log's server among the sources of a definition.
func serverOf(file *definition.File, log kv.Log) (changelog.Server, error) {
	reason := fmt.Errorf("no source of %s is at that address", file.Path)
	for _, def := range file.Migrations {
		if err := def.SourceReady(); err != nil {
			reason = err
		} else if target, ok := targetOf(def); ok && addressOf(target) == log.Address {
			return dialects.LogOf(target), nil
		}
	}
	return nil, reason
}
