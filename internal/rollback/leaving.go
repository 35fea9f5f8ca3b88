package rollback

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/batch"
	"github.com/jetferry/jetferry/internal/item"
)

// Rows that refer to each other, across tables or batches, block each other's deletes. With the checks off, the leader breaks the cycle:
//
//  1. survey.go reads the blocked rows, those that the command undoes next, and all references to them.
//  2. markStaying finds the rows that must stay, because a reference to them will remain.
//  3. Each other blocked row is retried with the number of references to it, and its delete overlooks that many.

// A rowID is a connector.Constraints.Table and a connector.Referred.Name.
type rowID struct{ table, name string }

// An undoneRow is a record that the command deletes or restores, unless a reference keeps it.
type undoneRow struct {
	owner       item.Identity
	destination string
	// retried says that this migration is about to try it again, with the checks off.
	retried bool
	deleted bool
	// restored lists the fields that get another value, if it is not deleted.
	restored []string

	referrers []connector.Referrer
	// needs lists the rows that must stay if this one does.
	needs []*undoneRow
	stays bool
}

type undoneRows map[rowID]*undoneRow

// markStaying marks the rows to which a reference will remain, and all that those need in turn.
func (rows undoneRows) markStaying() {
	var stack []*undoneRow
	for _, r := range rows {
		for _, referrer := range r.referrers {
			child := rows[rowID{referrer.Table, referrer.Name}]
			switch {
			case child != nil && child.deleted:
				child.needs = append(child.needs, r)
			case child == nil || !slices.ContainsFunc(referrer.Fields, func(name string) bool { return slices.Contains(child.restored, name) }):
				stack = append(stack, r)
			}
		}
	}
	for len(stack) > 0 {
		r := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if !r.stays {
			r.stays = true
			stack = append(stack, r.needs...)
		}
	}
}

// leavingName is the name under which a record's connector.Leaving travels in events.Entry.Refs, which an undo does not otherwise use.
func leavingName(destination string) string { return "leaving " + destination }

// entryRefs gives the Refs of each retried item whose record need not stay.
func (rows undoneRows) entryRefs() (map[item.Identity]map[string]jsontext.Value, error) {
	refs := map[item.Identity]map[string]jsontext.Value{}
	for id, r := range rows {
		if !r.retried || r.stays {
			continue
		}
		var leaving connector.Leaving
		for _, referrer := range r.referrers {
			if referrer.Table == id.table {
				leaving.Own++
			} else {
				leaving.Others++
			}
		}
		encoded, err := json.Marshal(leaving)
		if err != nil {
			return nil, err
		}
		if refs[r.owner] == nil {
			refs[r.owner] = map[string]jsontext.Value{}
		}
		refs[r.owner][leavingName(r.destination)] = encoded
	}
	return refs, nil
}

// withLeaving passes on to the destinations what entryRefs has put in a batch.
func withLeaving(ctx context.Context, b *batch.Batch) context.Context {
	refs := map[item.Identity]map[string]jsontext.Value{}
	for _, it := range b.Items {
		if it.Entry.Refs != nil {
			refs[it.Entry.Identity] = it.Entry.Refs
		}
	}
	return connector.WithLeaving(ctx, func(destination string, id item.Identity) (leaving connector.Leaving) {
		if encoded := refs[id][leavingName(destination)]; encoded != nil && json.Unmarshal(encoded, &leaving) != nil {
			// Every reference then keeps the record.
			return connector.Leaving{}
		}
		return leaving
	})
}
