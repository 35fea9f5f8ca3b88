package sim

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
)

// A Result is what became of a schedule.
type Result struct {
	// Violation is nil if the oracle found none.
	Violation *Violation
	// Exception is the exception that ended the schedule early, if any.
	Exception string
	// Transcript gives each step, and after each command the source, the destination and tracking.
	Transcript string
}

// A world is what outlives a process: the source, the destination, NATS, and what the oracle knows.
type world struct {
	traits     Step
	source     source
	definition *definition.Migration
	server     *server.Server
	// observed is the migration as the oracle reads it, and tracking is what the latest command left.
	observed *coord.Migration
	tracking snapshot
	plans    int
	// othersChanged says that others have changed or deleted a record.
	othersChanged bool
	// faultSinceCleanRun says that a command was hit by a fault, and no whole command has finished without one since.
	faultSinceCleanRun bool
	// own404Known says that the API gave a 404 of its own while it was known to be up, so that a gateway's can be told from it.
	own404Known bool
	// underWay is what the oracle needs to judge the writes of the present command as they land.
	underWay underWay
	// sourceSeen says that the stored failures stand for the source, which is all that a replay knows of it.
	sourceSeen bool
	// txLock is held by the table's one transaction.
	txLock chan struct{}

	mu      sync.Mutex
	store   *store
	replies apiReplies
	tasks   map[string]*task
	// mirrored is what the second destination holds, by key.
	mirrored   map[string]item.Object
	transcript strings.Builder
}

// Play takes a schedule's steps up to the first violation. It must be called in a testing/synctest
// bubble. The server gets dir, and stores nothing in it. An error is a fault of the simulator.
func Play(schedule Schedule, dir string) (result Result, err error) {
	w := &world{traits: schedule[0], source: source{}, store: newStore(schedule[0]), txLock: make(chan struct{}, 1)}
	w.store.judge, w.tasks, w.mirrored = w.judgeWrite, map[string]*task{}, map[string]item.Object{}
	w.definition, err = define(w.traits, Step{})
	if err != nil {
		return result, err
	}
	w.server, err = startServer(dir)
	if err != nil {
		return result, err
	}
	defer w.server.WaitForShutdown()
	defer w.server.Shutdown()
	// The oracle reads tracking with no heartbeat and no faults.
	observer := &process{world: w, faults: newFaults(Step{}), alive: context.Background()}
	node, err := coord.JoinReadOnly(observer.alive, observer.natsOptions())
	if err != nil {
		return result, err
	}
	defer node.Close()
	w.observed, err = node.Open(observer.alive, w.definition)
	if err != nil {
		return result, err
	}

	for i := 0; err == nil && i < len(schedule); i++ {
		w.logf("%s", schedule[i])
		err = w.playStep(schedule[i])
	}
	result.Transcript = w.transcript.String()
	violation, violated := errors.AsType[*Violation](err)
	switch {
	case !violated:
		return result, err
	case violation.exception != "":
		result.Exception = violation.exception
	default:
		result.Violation = violation
	}
	return result, nil
}

func (w *world) playStep(step Step) (err error) {
	switch step.Verb {
	case "item", "items", "remove", "swap", "respell", "bytes", "map", "rollback":
		w.sourceSeen = false
	case "theirs", "edit", "delete", "truncate", "verify":
		w.endTasks(func(*task) bool { return true })
	}
	switch step.Verb {
	case "bytes":
		w.store.files["f"+step.Args[0]]++
	case "item":
		w.source.set(step)
	case "items":
		for i := range atoi(step.Args[0]) {
			w.source.add(i + 1)
		}
	case "remove":
		delete(w.source, atoi(step.Args[0]))
	case "swap":
		w.source.swap(atoi(step.Args[0]), atoi(step.Args[1]), step.Args[2])
	case "respell":
		w.source.respell(atoi(step.Args[0]))
	case "map":
		w.definition, err = define(w.traits, step)
	case "theirs":
		w.othersMake(step)
	case "edit":
		w.othersEdit(step.Args[0], step.Args[1])
	case "delete":
		w.othersDelete(step.Args[0])
	case "truncate":
		w.othersTruncate()
	case "reject":
		w.store.rejected = append(w.store.rejected, identity(atoi(step.Args[0])))
	case "accept":
		w.store.rejected = nil
	case "run", "replay", "rollback":
		_, err = w.command(step)
	case "verify":
		err = w.checkVerify(step)
	}
	return err
}

// An endedCommand is a command with all that the oracle needs to judge it.
type endedCommand struct {
	Step
	outcome
	// before is tracking as the command found it.
	before snapshot
	// planned is the outcome of its plan, if it had one.
	planned *outcome
	// mustSucceed says that nothing stood in the way of exit 0.
	mustSucceed bool
}

// command plays a run, a replay or a rollback, and judges it.
func (w *world) command(step Step) (c endedCommand, err error) {
	c = endedCommand{Step: step, before: w.tracking, mustSucceed: w.mustSucceed(step)}
	w.underWay = w.newUnderWay(step)
	w.store.removed, w.store.takenOver, w.replies = nil, nil, apiReplies{hidden: map[string]string{}, deleted: map[string]bool{}}
	if step.has("--plan") {
		w.endTasks(func(*task) bool { return true })
		changes := w.store.changes
		planned, err := w.plan(step)
		if err != nil {
			return c, err
		}
		w.logOutcome("plan: ", planned)
		if w.store.changes != changes {
			return c, violated(rulePlan, nil, "the plan changed the destination")
		}
		c.planned = &planned
	}
	c.outcome, err = w.execute(step)
	if err != nil {
		return c, err
	}
	w.endTasksAfterCommand()
	w.tracking, err = w.readTracking()
	if err != nil {
		return c, err
	}
	w.markPassedOnRows()
	if step.Verb == "run" && (whole(step) && c.finished() || len(c.before.items) == 0) {
		w.sourceSeen = true
	}
	w.logOutcome("", c.outcome)
	w.logState()
	w.markHiddenRows(c)
	if w.replies.own404 && !c.faulted && len(w.tracking.all()) > 0 {
		w.own404Known = true
	}
	if c.faulted {
		w.faultSinceCleanRun = true
	} else if c.finished() && whole(step) {
		w.faultSinceCleanRun = false
	}
	return c, w.checkRules(c)
}

// mapped gives the record of an item, as the destination would store it. Its reference is null, and it has no create-only field.
func (w *world) mapped(id int) item.Object {
	// The mappings fail on no item that a step can make.
	record, _ := w.definition.Destinations[0].Map.Record(w.source[id], func(string, item.Identity) (any, bool) { return nil, true })
	delete(record, createOnlyField)
	stored := item.Object{}
	for name, v := range record {
		stored[name] = w.store.normal(name, v)
	}
	return stored
}
