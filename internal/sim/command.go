package sim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/engine"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/verify"
)

// The exit codes, as a shell would see them.
const (
	exitOK      = 0
	exitStopped = 1
	exitFailed  = 3
	exitKilled  = 137
)

// An outcome is how a command ended.
type outcome struct {
	coord.Report
	err  error
	exit int
	// faulted says that a fault or an outage hit the command.
	faulted bool
}

func (o outcome) finished() bool { return o.exit == exitOK || o.exit == exitFailed }

// counts gives the exit code and the counts that a plan predicts.
func (o outcome) counts() string {
	return fmt.Sprintf("exit %d: %d created, %d updated, %d unchanged, %d deleted, %d restored, %d failed, %d orphaned, %d pruned",
		o.exit, o.Created, o.Updated, o.Unchanged, o.Deleted, o.Restored, o.Failed, o.Orphaned, o.Pruned)
}

// execute runs a command in a new process, with a second replica if the step asks for one.
func (w *world) execute(step Step) (outcome, error) {
	p, err := w.start(newFaults(step), engine.New)
	if err != nil {
		return outcome{}, err
	}
	defer p.exit()
	if step.has("replica") {
		replica, err := w.start(p.faults, engine.New)
		if err != nil {
			return outcome{}, err
		}
		defer replica.exit()
		// The replica serves only once the run is open, or it would keep a dead leader's run live.
		p.duringRun = func(context.Context) func() { return replica.serve(step) }
	}
	return p.lead(step), nil
}

// plan runs a command with --plan.
func (w *world) plan(step Step) (outcome, error) {
	w.plans++
	p, err := w.start(newFaults(Step{}), func(config engine.Config, file *definition.File) *engine.Engine {
		// The scratch copy is in a namespace of the same server, since an embedded one would use the disk.
		scratch := config.NATS
		scratch.Namespace = fmt.Sprint("plan", w.plans)
		config.Simulation.Scratch = &scratch
		return engine.NewPlan(config, file, 0)
	})
	if err != nil {
		return outcome{}, err
	}
	defer p.exit()
	return p.lead(step), nil
}

// serve works on the batches of a command that another process leads.
func (p *process) serve(step Step) (stop func()) {
	start := p.engine.StartProcessor
	if step.Verb == "rollback" {
		start = p.engine.StartRollbacker
	}
	stopService, err := start(p.ctx, nil)
	if err != nil {
		// A fault has ended the replica already, and the leader goes on alone.
		return func() {}
	}
	return func() {
		// The replica goes on for a moment with the batches of a leader that died.
		time.Sleep(20 * time.Millisecond)
		stopService()
	}
}

// lead runs a command to its end, and gives it the exit code that the CLI would.
func (p *process) lead(step Step) outcome {
	results, err := p.call(step)
	o := outcome{err: err, faulted: p.faults.anyInjected()}
	if len(results) > 0 {
		o.Report = results[0].Report
	}
	switch {
	case p.dead():
		o.exit = exitKilled
	case o.err != nil:
		o.exit = exitStopped
	case o.Failed > 0:
		o.exit = exitFailed
	}
	return o
}

// call turns a step's flags into the engine's options.
func (p *process) call(step Step) ([]engine.Result, error) {
	var ids []item.Identity
	for id := range strings.FieldsFuncSeq(step.value("--id"), func(r rune) bool { return r == ',' }) {
		ids = append(ids, identity(atoi(id)))
	}
	o := discover.Options{IDs: ids, Limit: step.number("--limit"), OnlyFailed: step.has("--failed"), Update: step.has("--update"), Force: step.has("--force")}
	if step.has("--prune") {
		o.Prune, o.MaxPrune = true, new(1000)
	}
	switch step.Verb {
	case "rollback":
		return p.engine.Rollback(p.ctx, nil, engine.RollbackOptions{IDs: ids, Run: step.number("--run"), Force: o.Force})
	case "replay":
		return p.engine.Replay(p.ctx, nil, discover.Filter{}, o)
	}
	results, err := p.engine.Run(p.ctx, nil, engine.RunOptions{Options: o})
	if _, unmatched := errors.AsType[engine.UnmatchedError](err); unmatched {
		// A schedule may name an item that has left the source.
		err = nil
	}
	return results, err
}

// whole reports whether a command is about every item.
func whole(step Step) bool {
	return step.Verb != "replay" && !step.has("--id", "--limit", "--run", "--failed")
}

// verify runs that command.
func (w *world) verify() (verify.Report, error) {
	p, err := w.start(newFaults(Step{}), engine.New)
	if err != nil {
		return verify.Report{}, err
	}
	defer p.exit()
	reports, err := p.engine.Verify(p.ctx, nil, verify.Options{Show: 1000}, func(verify.Report) {})
	if err != nil {
		return verify.Report{}, violated(ruleVerify, w.rowWithException(), "verify gives no verdict: %v", err)
	}
	report := reports[0]
	w.logf("  %d matching, %d changed, %d missing, %d unchecked", report.Matching, report.Changed, report.Missing, report.Unchecked)
	return report, nil
}
