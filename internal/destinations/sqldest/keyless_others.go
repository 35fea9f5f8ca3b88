package sqldest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// otherCopies are the copies of a row that were there before jetferry first wrote it. Its receipt keeps them.
type otherCopies struct {
	count int
	// lowest and highest bound their numbers in a filled counter.
	lowest, highest int64
}

const receiptFormat = "%d %d %d"

func (o otherCopies) receipt() string {
	return fmt.Sprintf(receiptFormat, o.count, o.lowest, o.highest)
}

// otherCopies goes by a row's receipt. With none, jetferry has written none of the present copies.
func (s shape) otherCopies(receipt string, present []storedRow) (o otherCopies) {
	if len(present) == 0 {
		return o
	}
	if _, err := fmt.Sscanf(receipt, receiptFormat, &o.count, &o.lowest, &o.highest); err == nil {
		o.count = min(o.count, len(present))
		return o
	}
	numbers := sqldb.Map(present, s.numberOf)
	return otherCopies{count: len(present), lowest: slices.Min(numbers), highest: slices.Max(numbers)}
}

// numberOf gives a copy's value in the first filled counter, or 0 if it has none.
func (s shape) numberOf(stored storedRow) int64 {
	for i, c := range s.table.Columns {
		if isNumbered(c) && !slices.Contains(s.columns, c) {
			n, _ := strconv.ParseInt(sqldb.CellText(stored.cells[i]), 10, 64) // NULL gives 0.
			return n
		}
	}
	return 0
}

// chooseSurplus picks the copies that are to go, where some stay: jetferry's own, newest first.
// It fails if one may be someone else's, unless the copies are identical in the filled columns too.
func (s shape) chooseSurplus(r *keylessRow, present []storedRow, others otherCopies, force bool) *item.Failure {
	var unsure, own []storedRow
	byNumber := func(a, b storedRow) int { return cmp.Compare(s.numberOf(a), s.numberOf(b)) }
	for _, stored := range slices.SortedFunc(slices.Values(present), byNumber) {
		if n := s.numberOf(stored); others.count > 0 && others.lowest <= n && n <= others.highest {
			unsure = append(unsure, stored)
		} else {
			own = append(own, stored)
		}
	}
	differs := func(stored storedRow) bool { return sqldb.ExactText(stored.cells) != sqldb.ExactText(unsure[0].cells) }
	if len(unsure) > r.want && !force && slices.ContainsFunc(unsure, differs) {
		return item.Fail(item.Conflict, "the row %s has %d copies that differ only under `filled`, and nothing tells jetferry's from those that were there before; "+
			"delete all but %d by hand, or add --force to delete any", item.Preview(r.fields), len(present), r.want)
	}
	r.surplus = slices.Concat(unsure, own)[r.want:]
	return nil
}
