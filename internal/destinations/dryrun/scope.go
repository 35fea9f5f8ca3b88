package dryrun

import (
	"context"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
)

func scopeTargets(def *definition.Destination, traits connector.Traits) map[string][]string {
	targets := map[string][]string{}
	for _, name := range traits.Scopes {
		targets[name] = def.Map.Only([]string{name}).Targets()
	}
	return targets
}

// noteNewRecords keeps the mapped keys of the records that these writes would make at an API.
func (d *destination) noteNewRecords(ctx context.Context, requests []connector.Request) error {
	if d.route == "" || d.def.Owned {
		return nil
	}
	var keys []item.Object
	for _, r := range requests {
		if r.Key != nil && r.Current == nil {
			keys = append(keys, r.Key)
		}
	}
	ids, err := d.recordIDs(ctx, keys)
	d.overlay.mu.Lock()
	defer d.overlay.mu.Unlock()
	for _, id := range ids {
		d.overlay.created[id] = true
	}
	return err
}

// looksInNewRecord reports whether a read by match looks under a record that only the dry run has made,
// as for the comments of a new issue. Nothing is there, and the API may answer with an error.
func (d *destination) looksInNewRecord(ctx context.Context, r connector.Request) bool {
	if r.Key != nil {
		return false
	}
	for name, targets := range d.scopeTargets {
		for _, parent := range d.overlay.destinations {
			isTarget := slices.Contains(targets, parent.def.Migration) || slices.Contains(targets, parent.def.Migration+"."+parent.def.Name)
			if isTarget && parent.hasCreated(ctx, r.Match[name]) {
				return true
			}
		}
	}
	return false
}

// hasCreated reports whether the dry run has made the record whose key is this one value.
func (d *destination) hasCreated(ctx context.Context, value any) bool {
	if len(d.innerTraits.Key) != 1 {
		return false
	}
	ids, err := d.recordIDs(ctx, []item.Object{{d.innerTraits.Key[0]: value}})
	d.overlay.mu.Lock()
	defer d.overlay.mu.Unlock()
	return err == nil && d.overlay.created[ids[0]]
}
