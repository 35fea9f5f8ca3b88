package engine

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/events"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/rollback"
)

// Each migration has its own rollback commands. Those that wait at the same time are served as if one
// `jetferry rollback` had named their migrations: in its order, and through undoing.prepare.

const (
	// commandGrace is how long after a command those of related migrations still count as sent with it.
	commandGrace = 2 * time.Second
	// commandPoll is the time between looks at the command that goes first, and commandPolls the number of those between looks at all.
	commandPoll  = 200 * time.Millisecond
	commandPolls = 25
)

// A commandTurn is the place of one migration's command among those that wait.
type commandTurn struct {
	// waiting has the newest command of each of the other migrations.
	waiting map[*definition.Migration]events.Command
	// groups is their order, with this migration among them.
	groups [][]*definition.Migration
	// byKeys says that foreign keys decide the order too, so that all migrations are related.
	byKeys bool
}

// forces reports whether the command of another migration is forced.
func (t commandTurn) forces(other *coord.Migration) bool { return t.waiting[other.Def].Force }

// serveCommand leads the rollback that a published command asks for. It gives up waiting for other commands once accepting ends.
func (e *Engine) serveCommand(ctx, accepting context.Context, m *coord.Migration, o rollback.Options) (coord.Report, error) {
	latest, err := m.Store.Run(ctx)
	if err != nil {
		return coord.Report{}, err
	}
	if latest.State.Spent.Covers(o.Position) {
		// Run refuses it, so it must neither wait nor clear references.
		return rollback.Run(ctx, m, o)
	}
	turn, err := e.awaitTurn(accepting, m, o.Position.Time)
	if err != nil {
		return coord.Report{}, fmt.Errorf("wait for the commands of other migrations: %w", err)
	}
	// Another engine builds the other migrations' destinations, since this one's roles open and close theirs at any time.
	helper := New(e.config, e.file)
	defer helper.Close()
	o.Forces = turn.forces
	o.Together, o.Unlinked, err = helper.prepareCommand(ctx, m, o.Command, turn)
	if err != nil {
		return coord.Report{}, err
	}
	report, err := rollback.Run(ctx, m, o)
	if err != nil || len(o.Together) > 0 {
		// The keys of a cycle are broken until its last command is served.
		return report, err
	}
	validated := []*definition.Migration{m.Def}
	if turn.byKeys && len(turn.waiting) == 0 {
		validated = e.file.Migrations
	}
	// The command is served, so to offer it again would not mend a key.
	if err := coord.ValidateKeys(ctx, validated); err != nil {
		slog.Error("the rollback may have left broken foreign keys", "migration", m.Name, "error", err)
	}
	return report, nil
}

// prepareCommand is undoing.prepare for a command and those that ask for the same. m belongs to another engine.
func (e *Engine) prepareCommand(ctx context.Context, m *coord.Migration, command events.Command, turn commandTurn) (together, unlinked []*coord.Migration, _ error) {
	u := &undoing{engine: e, RollbackOptions: RollbackOptions{Run: command.Run, IDs: command.IDs, Force: command.Force}, named: []*definition.Migration{m.Def}}
	for _, defs := range turn.groups {
		var group []*coord.Migration
		for _, def := range defs {
			other := turn.waiting[def]
			inCycle, same := slices.Contains(defs, m.Def), command.Run == 0 && other.All == command.All && slices.Equal(other.IDs, command.IDs)
			switch {
			case def == m.Def:
				group = append(group, m)
			case !same || !inCycle && !def.RefersLate(m.Def), inCycle && command.Force && !other.Force:
				// The rows of a cycle leave together only if what is forced here is forced there too.
			default:
				if err := def.DestinationsReady(); err != nil {
					// Another rollbacker may have the variables.
					return nil, nil, fmt.Errorf("%w: %s", coord.ErrWrongDestinations, err.Error())
				}
				connected, err := e.connectTo(ctx, []*definition.Migration{def})
				if err != nil {
					return nil, nil, err
				}
				group, u.named = append(group, connected...), append(u.named, def)
			}
		}
		u.groups = append(u.groups, group)
	}
	// References are cleared under the command of the migration that has them.
	u.forces = turn.forces
	return u.prepare(ctx, m)
}

// awaitTurn waits until no command that goes before m's is left. All rollbackers find the same order, so one of them can always go on.
func (e *Engine) awaitTurn(ctx context.Context, m *coord.Migration, published time.Time) (turn commandTurn, _ error) {
	related, byKeys := e.relatedTo(m.Def)
	turn.byKeys = byKeys
	if len(related) > 0 {
		if err := retry.Sleep(ctx, min(time.Until(published.Add(commandGrace)), commandGrace)); err != nil {
			return turn, err
		}
	}
	others, err := e.open(ctx, related)
	if err != nil {
		return turn, err
	}
	var ordered []*definition.Migration
	for {
		turn.waiting, err = waitingCommands(ctx, others)
		if err != nil {
			return turn, err
		}
		defs := slices.DeleteFunc(slices.Clone(e.file.Migrations), func(def *definition.Migration) bool {
			_, waits := turn.waiting[def]
			return !waits && def != m.Def
		})
		slices.Reverse(defs)
		changed := !slices.Equal(defs, ordered)
		if changed {
			ordered = defs
			turn.groups, err = commandOrder(ctx, defs, byKeys)
			if err != nil {
				return turn, err
			}
		}
		order := slices.Concat(turn.groups...)
		place := slices.Index(order, m.Def)
		if place == 0 {
			return turn, nil
		}
		if changed {
			slog.Info("a rollback command waits for that of another migration", "migration", m.Name, "for", order[place-1].Name)
		}
		if err := awaitServed(ctx, others[slices.Index(related, order[place-1])]); err != nil {
			return turn, err
		}
	}
}

// relatedTo lists the migrations whose commands may go before or with those of one, and reports whether foreign keys decide their order.
func (e *Engine) relatedTo(def *definition.Migration) (related []*definition.Migration, byKeys bool) {
	all := e.file.Migrations
	byKeys = slices.ContainsFunc(all, (*definition.Migration).ChecksAfter) &&
		!slices.ContainsFunc(all, func(other *definition.Migration) bool { return other.DestinationsReady() != nil })
	return slices.DeleteFunc(slices.Clone(all), func(other *definition.Migration) bool {
		return other == def || !byKeys && !other.Needs(def) && !other.RefersLate(def)
	}), byKeys
}

// commandOrder is undoGroups for migrations that are not connected.
func commandOrder(ctx context.Context, defs []*definition.Migration, byKeys bool) (order [][]*definition.Migration, _ error) {
	if !byKeys {
		return slices.Collect(slices.Chunk(defs, 1)), nil
	}
	migrations := make([]*coord.Migration, len(defs))
	for i, def := range defs {
		migrations[i] = &coord.Migration{Name: def.Name, Def: def}
	}
	groups, err := undoGroups(ctx, migrations)
	for _, group := range groups {
		order = append(order, definitionsOf(group))
	}
	return order, err
}

// waitingCommands gives the newest command of each migration that has records, and a command which is yet to be served.
func waitingCommands(ctx context.Context, migrations []*coord.Migration) (map[*definition.Migration]events.Command, error) {
	waiting := map[*definition.Migration]events.Command{}
	for _, m := range migrations {
		command, waits, err := waitingCommand(ctx, m)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, err)
		}
		if waits {
			waiting[m.Def] = command
		}
	}
	return waiting, nil
}

func waitingCommand(ctx context.Context, m *coord.Migration) (command events.Command, waits bool, _ error) {
	if n, err := m.Commands.Waiting(ctx); err != nil || n == 0 {
		return command, false, err
	}
	command, position, err := m.Commands.Latest(ctx)
	if err != nil {
		return command, false, err
	}
	latest, err := m.Store.Run(ctx)
	if err != nil || latest.State.Spent.Covers(position) {
		return command, false, err
	}
	waits, err = m.HasRecords(ctx)
	return command, waits, err
}

// awaitServed waits until a migration has no command left, or for commandPolls looks.
func awaitServed(ctx context.Context, m *coord.Migration) error {
	for range commandPolls {
		if err := retry.Sleep(ctx, commandPoll); err != nil {
			return err
		}
		if n, err := m.Commands.Waiting(ctx); err != nil || n == 0 {
			return err
		}
	}
	return nil
}
