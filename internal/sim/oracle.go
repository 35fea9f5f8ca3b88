package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A Rule is one part of the oracle.
type Rule string

// The rules. docs/simulator.md says what each demands.
const (
	ruleOthers   Rule = "others"
	ruleUndo     Rule = "undo"
	ruleHolder   Rule = "holder"
	ruleMapped   Rule = "mapped"
	rulePlan     Rule = "plan"
	ruleVerify   Rule = "verify"
	ruleLiveness Rule = "liveness"
	ruleOrder    Rule = "order"
	ruleExisting Rule = "existing"
	ruleSent     Rule = "sent"
	ruleCounts   Rule = "counts"
	ruleExit     Rule = "exit"
)

// A Violation is a broken rule.
type Violation struct {
	Rule    Rule
	Message string
	// Kind is Message without its particulars.
	Kind      string
	exception string
}

func (v *Violation) Error() string { return string(v.Rule) + ": " + v.Message }

// violated builds a Violation, about a row unless that is nil.
func violated(rule Rule, r *row, format string, args ...any) error {
	v := &Violation{Rule: rule, Message: fmt.Sprintf(format, args...), Kind: format}
	if r != nil {
		v.exception = r.exception
	}
	return v
}

func (w *world) checkRules(c endedCommand) error {
	checks := []func(endedCommand) error{
		w.checkOthers, w.checkBreaches, w.checkUndo, w.checkLeft, w.checkReferred, w.checkHolders, w.checkLinks,
		w.checkMapped, w.checkMirror, w.checkCounts, w.checkFailures, w.checkPlan, w.checkLiveness,
	}
	for _, check := range checks {
		if err := check(c); err != nil {
			return err
		}
	}
	return checkExit(c.Step, c.exit)
}

// checkExit holds a command to the exit code that a hand-written schedule expects.
func checkExit(step Step, exit int) error {
	if step.has("exit") && step.number("exit") != exit {
		return violated(ruleExit, nil, "the command exits %d", exit)
	}
	return nil
}

// checkUndo demands that every row is tracked or as it was before jetferry, and that a full rollback leaves tracked only what it reports.
func (w *world) checkUndo(c endedCommand) error {
	for _, r := range w.store.sorted() {
		if r.writer == "" || len(w.tracking.writers(r.key())) > 0 {
			continue
		}
		if r.base == nil {
			return violated(ruleUndo, r, "jetferry made the record %s, and does not track it", r.key())
		}
		if name, found := r.leftover(nil); found {
			return violated(ruleUndo, r, "the record %s is not tracked, and its %s is not as in %s", r.key(), name, brief(r.base))
		}
	}
	if c.Verb != "rollback" || !whole(c.Step) || !c.finished() {
		return nil
	}
	left := map[item.Identity]bool{}
	for _, h := range w.tracking.all() {
		left[h.item.Identity] = true
	}
	if len(left) > c.Failed {
		return violated(ruleUndo, nil, "%d items still have records, and %d are reported", len(left), c.Failed)
	}
	return nil
}

// checkHolders demands that no key has two holders, and that no item changes the record of another.
func (w *world) checkHolders(c endedCommand) error {
	for _, h := range w.tracking.all() {
		if h.record.Linked && w.keeps() {
			continue
		}
		taken := slices.Contains(w.store.takenOver, itemKey{h.item.Identity, h.key})
		if taken && h.item.State == tracking.Migrated && !w.takenOverUnseen(c) {
			return violated(ruleHolder, w.store.rows[h.key], "another item changed the record %s of item %s", h.key, h.item.Identity)
		}
		for _, other := range w.tracking.holders(h.key) {
			if h.key != "" && other.item != h.item && (!other.record.Linked || !w.keeps()) && !w.mayShareKey(c, h, other) {
				return violated(ruleHolder, w.store.rows[h.key], "items %s and %s both hold the key %s", h.item.Identity, other.item.Identity, h.key)
			}
		}
	}
	return nil
}

// checkMapped demands that after exit 0 of a whole run the destination equals the mapped source.
func (w *world) checkMapped(c endedCommand) error {
	if c.Verb != "run" || !whole(c.Step) || c.exit != exitOK {
		return nil
	}
	for _, id := range w.source.ids() {
		if err := w.checkItem(id, c.has("--update")); err != nil {
			return err
		}
	}
	if orphans := w.orphans(); c.has("--prune") && len(orphans) > 0 {
		return violated(ruleMapped, nil, "item %s is not pruned", orphans[0].item.Identity)
	}
	return nil
}

// checkItem compares an item with its record. A run reads only what it writes, so what others
// did to a record since can stay, unless the item was rewritten.
func (w *world) checkItem(id int, rewritten bool) error {
	held := w.tracking.of(identity(id))
	if len(held) != 1 {
		return violated(ruleMapped, nil, "item %d has %d records", id, len(held))
	}
	r := w.store.rows[held[0].key]
	if shared := cmp.Or(r, w.store.gone[identity(id)]); w.keeps() && (held[0].record.Linked || shared != nil && shared.passedOn) {
		return w.checkSharer(id, r, rewritten)
	}
	if r == nil || r.writer != identity(id) {
		gone := w.store.gone[identity(id)]
		if gone == nil || rewritten {
			return violated(ruleMapped, cmp.Or(r, gone), "item %d has no record", id)
		}
		r = gone
	}
	want := w.mapped(id)
	if parent := w.source.parentOf(id); w.traits.has("refers") && parent > 0 {
		want["parent"] = w.pointerTo(parent, r.fields["parent"])
	}
	if w.traits.has("uploads") && r.content != w.store.files.of(want) {
		return violated(ruleMapped, r, "item %d has the bytes %q at the destination, and should have %q", id, r.content, w.store.files.of(want))
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if !same(r.fields[name], want[name]) && !w.looksNormalised(r, name, want[name]) && (rewritten || !r.edited(name)) {
			return violated(ruleMapped, r, "item %d has %s=%v at the destination, and should have %v", id, name, r.fields[name], want[name])
		}
	}
	if name, found := r.leftover(want); found && !w.keepsDropped() {
		return violated(ruleMapped, r, "item %d no longer has %s, and the destination has %v there", id, name, r.fields[name])
	}
	return nil
}

// orphans lists the records of items that the source no longer has.
func (w *world) orphans() []trackedRecord {
	present := map[item.Identity]bool{}
	for id := range w.source {
		present[identity(id)] = true
	}
	return w.tracking.held(func(h trackedRecord) bool { return !present[h.item.Identity] })
}

// checkPlan demands that a plan gave the exit code and the counts of its command.
func (w *world) checkPlan(c endedCommand) error {
	if c.planned == nil || c.faulted || !w.predictable(c) || c.planned.counts() == c.counts() {
		return nil
	}
	return violated(rulePlan, nil, "the plan gave %s, and the command %s", c.planned.counts(), c.counts())
}
