package sim

import (
	"slices"

	"github.com/jetferry/jetferry/internal/tracking"
	"github.com/jetferry/jetferry/internal/verify"
)

// checkVerify runs verify and demands that its verdict is true. With `repair`, it then follows the advice.
func (w *world) checkVerify(step Step) error {
	report, err := w.verify()
	if err != nil {
		return err
	}
	if err := w.checkReport(report); err != nil {
		return err
	}
	exit := exitOK
	if !report.Clean() {
		exit = exitFailed
	}
	if err := checkExit(step, exit); err != nil || report.Changed+report.Missing == 0 || !step.has("repair") {
		return err
	}
	return w.checkRepair()
}

func (w *world) checkReport(report verify.Report) error {
	for _, t := range w.tracking.items {
		if report.Clean() && (t.State == tracking.Failed || t.State == tracking.Pending) {
			return violated(ruleVerify, nil, "item %s is %s, and verify exits 0", t.Identity, t.State)
		}
	}
	for _, h := range w.tracking.all() {
		if h.item.State != tracking.Migrated || h.record.State.InDoubt() {
			continue
		}
		r, changedOrMissing := w.store.rows[h.key], w.changedOrMissing(h)
		named := slices.ContainsFunc(report.Differences, func(d verify.Difference) bool { return d.Identity == h.item.Identity })
		if changedOrMissing && !named {
			return violated(ruleVerify, r, "the record of item %s is changed or missing, and verify does not say so", h.item.Identity)
		}
		untouched := !changedOrMissing && (r == nil || len(r.edits) == 0)
		if named && untouched && w.reliable() && !w.verifyCannotCompare() {
			return violated(ruleVerify, r, "verify names item %s, whose record is as jetferry left it", h.item.Identity)
		}
	}
	return nil
}

// changedOrMissing reports whether a record is gone, or has an edit in a field that jetferry wrote.
func (w *world) changedOrMissing(h trackedRecord) bool {
	r := w.store.rows[h.key]
	if r != nil && h.record.Linked {
		return false
	}
	if r == nil || r.writer != h.item.Identity && !r.passedOn {
		return true
	}
	for name := range r.protected {
		if h.record.Fields.Has(name) {
			return true
		}
	}
	return false
}

func (w *world) checkRepair() error {
	advice := Step{Verb: "run", Options: []string{"--update", "--force"}}
	if len(w.orphans()) > 0 {
		// The source has nothing to write for an orphan.
		advice.Options = append(advice.Options, "--prune")
	}
	w.logf("%s", advice)
	c, err := w.command(advice)
	if err != nil || c.exit != exitOK {
		return err
	}
	report, err := w.verify()
	if err == nil && !report.Clean() && !w.verifyCannotCompare() {
		return violated(ruleVerify, w.rowWithException(), "the advice exits 0, and verify still finds differences")
	}
	return err
}
