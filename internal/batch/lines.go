package batch

import (
	"context"
	"iter"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/coord"
)

// Turns gives the items to write next, for as long as there are any. The items of a line come one in each
// turn, and lines side by side.
//
// Where one transaction takes the whole batch, it keeps the order itself, and there is a single turn.
func (b *Batch) Turns() iter.Seq[[]*Item] {
	return func(yield func([]*Item) bool) {
		targets := b.Migration.Targets
		if len(targets) == 1 && targets[0].Transacts {
			yield(b.Items)
			return
		}
		for _, turn := range inTurns(b.Items, func(it *Item) *Item { return it }) {
			b.HoldBack()
			if !yield(turn) {
				return
			}
		}
	}
}

// inTurns puts the first of each line in the first list, the second in the second, and so on. What is in no line goes in the first.
func inTurns[T any](list []T, itemOf func(T) *Item) (turns [][]T) {
	if !slices.ContainsFunc(list, func(v T) bool { return itemOf(v).Entry.Line > 0 }) {
		return [][]T{list}
	}
	taken := map[int]int{}
	for _, v := range list {
		line := itemOf(v).Entry.Line
		turn := taken[line]
		if line > 0 {
			taken[line]++
		}
		if turn == len(turns) {
			turns = append(turns, nil)
		}
		turns[turn] = append(turns[turn], v)
	}
	return turns
}

// HoldBack stops each line at its first item that has failed or is left for later. What follows a failure
// goes back to the leader uncounted, which holds it back in later batches too.
func (b *Batch) HoldBack() {
	stoppedBy := map[int]*Item{}
	for _, it := range b.Items {
		line := it.Entry.Line
		switch first := stoppedBy[line]; {
		case line == 0:
		case first != nil && first.Failure != nil:
			it.Failure, it.Outcome = nil, Cleared
		case first != nil:
			it.Failure, it.Outcome, it.postponed = nil, "", true
		case it.Failure != nil || it.postponed:
			stoppedBy[line] = it
		}
	}
}

// closeLines is HoldBack once the work has ended, which may have left items untouched.
func (b *Batch) closeLines() {
	for _, it := range b.Items {
		it.postponed = it.postponed || it.Active()
	}
	b.HoldBack()
}

// performInOrder takes the steps in a transaction, a turn at a time, and leaves out what follows a failure in its line.
func (b *Batch) performInOrder(ctx context.Context, t *coord.Target, tx connector.Tx, steps []Step) (all []*change, _ error) {
	stopped := map[int]bool{}
	for _, turn := range inTurns(steps, func(s Step) *Item { return s.Item }) {
		if len(stopped) > 0 {
			turn = filter(turn, func(s Step) bool { return !stopped[s.Item.Entry.Line] })
		}
		if len(turn) == 0 {
			break
		}
		changes, err := b.decideAndPerform(ctx, t, tx, turn)
		if err == nil {
			err = checkEvidence(ctx, t, tx, changes)
		}
		if err != nil {
			return nil, err
		}
		for _, c := range changes {
			if line := c.step.Item.Entry.Line; line > 0 && (!c.result.Done || c.unshown != nil) {
				stopped[line] = true
			}
		}
		all = append(all, changes...)
	}
	return all, nil
}
