package sim

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/destinations/dryrun"
	"github.com/jetferry/jetferry/internal/discover"
	"github.com/jetferry/jetferry/internal/item"
	processor "github.com/jetferry/jetferry/internal/process"
	"github.com/jetferry/jetferry/internal/rollback"
	"github.com/jetferry/jetferry/internal/transfer"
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
	// struck says that a fault or an outage met the command.
	struck bool
}

func (o outcome) finished() bool { return o.exit == exitOK || o.exit == exitFailed }

// counts gives the exit code and the counts that a plan predicts.
func (o outcome) counts() string {
	return fmt.Sprintf("exit %d: %d created, %d updated, %d unchanged, %d deleted, %d restored, %d failed, %d orphaned, %d pruned",
		o.exit, o.Created, o.Updated, o.Unchanged, o.Deleted, o.Restored, o.Failed, o.Orphaned, o.Pruned)
}

// execute runs a command in a new process, with a second replica if the step asks for one.
func (w *world) execute(step Step) (outcome, error) {
	p, err := w.start(namespace, newFaults(step))
	if err != nil {
		return outcome{}, err
	}
	defer p.exit()
	if !step.has("replica") {
		return p.lead(step, p.serve), nil
	}
	replica, err := w.start(namespace, p.faults)
	if err != nil {
		return outcome{}, err
	}
	defer replica.exit()
	other, err := replica.open()
	if err != nil {
		return outcome{}, err
	}
	// The replica serves only once the run is open, or it would keep a dead leader's run live.
	return p.lead(step, func(step Step, m *coord.Migration) func() {
		stopOther := replica.serve(step, other)
		_ = other.Heartbeat.Announce(replica.ctx) // Without it, the batches are only cut less finely.
		stop := p.serve(step, m)
		return func() {
			stop()
			// The replica goes on for a moment with the batches of a leader that died.
			time.Sleep(20 * time.Millisecond)
			stopOther()
		}
	}), nil
}

// serve works on the batches of a command.
func (p *process) serve(step Step, m *coord.Migration) (stop func()) {
	role := processor.Serve
	if step.Verb == "rollback" {
		role = rollback.ServeUndos
	}
	ctx, cancel := context.WithCancel(p.ctx)
	wait := role(ctx, m)
	return func() {
		cancel()
		wait()
	}
}

// alone is the discover.Company of a command with one migration.
type alone struct{}

func (alone) Await(context.Context, bool) error { return nil }

func (p *process) lead(step Step, serve func(Step, *coord.Migration) (stop func())) (o outcome) {
	m, err := p.open()
	if o.err = err; err == nil {
		o.Report, o.err = p.call(step, m, coord.Hooks{Serve: func() func() { return serve(step, m) }})
	}
	switch {
	case p.dead():
		o.exit = exitKilled
	case o.err != nil:
		o.exit = exitStopped
	case o.Failed > 0:
		o.exit = exitFailed
	}
	o.struck = p.faults.hasStruck()
	return o
}

// call does what package cli does with a command's flags.
func (p *process) call(step Step, m *coord.Migration, hooks coord.Hooks) (coord.Report, error) {
	var ids []item.Identity
	for id := range strings.FieldsFuncSeq(step.value("--id"), func(r rune) bool { return r == ',' }) {
		ids = append(ids, identity(atoi(id)))
	}
	if step.Verb == "rollback" {
		o := rollback.Options{Hooks: hooks}
		o.IDs, o.Run, o.Force, o.All = ids, step.number("--run"), step.has("--force"), whole(step)
		return rollback.Run(p.ctx, m, o)
	}
	o := discover.Options{
		IDs: ids, Limit: step.number("--limit"), Update: step.has("--update"), Force: step.has("--force"), Hooks: hooks, Company: alone{},
	}
	if step.Verb == "replay" {
		return discover.Replay(p.ctx, m, discover.Filter{}, o)
	}
	if step.has("--prune") {
		o.Prune, o.MaxPrune = true, new(1000)
	}
	return discover.Run(p.ctx, m, p.source.build, o)
}

// whole reports whether a command is about every item.
func whole(step Step) bool { return step.Verb != "replay" && !step.has("--id", "--limit", "--run") }

// plan runs a command with --plan. The scratch copy of tracking is in a namespace of its own.
func (w *world) plan(step Step) (outcome, error) {
	w.plans++
	p, err := w.start(fmt.Sprint("plan", w.plans), newFaults(Step{}))
	if err != nil {
		return outcome{}, err
	}
	defer p.exit()
	var stage dryrun.Stage
	defer stage.Close()
	p.node.Wrap = func(def *definition.Destination, unused connector.Destination) connector.Destination {
		return stage.Wrap(def, p.connect(def, unused))
	}
	if err := w.copyTracking(p); err != nil {
		return outcome{}, err
	}
	return p.lead(step, p.serve), nil
}

func (w *world) copyTracking(to *process) error {
	ledger, err := w.observed.Ledger(to.ctx)
	if err != nil || ledger.Run.Number == 0 {
		return err
	}
	m, err := to.node.Open(to.ctx, w.definition)
	if err != nil {
		return err
	}
	_, err = transfer.Import(to.ctx, m, ledger.Summed(), func(each func(transfer.Line) error) error {
		_, _, err := transfer.Export(to.ctx, w.observed, each)
		return err
	}, transfer.Options{Scratch: true})
	return err
}

// verify runs that command.
func (w *world) verify() (report verify.Report, err error) {
	p, err := w.start(namespace, newFaults(Step{}))
	if err != nil {
		return report, err
	}
	defer p.exit()
	m, err := p.open()
	if err != nil {
		return report, err
	}
	if report, err = verify.Run(p.ctx, m, verify.Options{Show: 1000}); err != nil {
		return report, violated(ruleVerify, w.excused(), "verify gives no verdict: %v", err)
	}
	w.logf("  %d matching, %d changed, %d missing, %d unchecked", report.Matching, report.Changed, report.Missing, report.Unchecked)
	return report, nil
}

func (o outcome) hung() bool { return errors.Is(o.err, errHung) }
