package dryrun

import (
	"context"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

func (d *destination) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := slices.Repeat([]connector.Result{{Done: true}}, len(requests))
	if validator, ok := d.Destination.(connector.DeleteValidator); ok {
		asked := slices.Clone(requests)
		for i := range asked {
			// Nothing refers to a record that only the dry run has made, so Force skips the search.
			asked[i].Force = asked[i].Force || hasPlaceholder(asked[i].Key)
		}
		var err error
		results, err = validator.ValidateDeletes(ctx, asked, func(url string, record item.Object) bool { return d.overlay.deleted(ctx, url, record) })
		if err != nil {
			return nil, err
		}
	}
	return results, d.remember(ctx, requests, results)
}

// deleted reports whether the dry run has deleted a record that the API still lists at a URL.
// The record is taken to belong to a destination whose URL names the same collection.
func (o *Overlay) deleted(ctx context.Context, url string, record item.Object) bool {
	return slices.ContainsFunc(o.destinations, func(d *destination) bool {
		key, _ := item.Pick(record, d.innerTraits.Key)
		if key == nil || d.def.Info.URL == "" || collection(d.def.Info.URL) != collection(url) {
			return false
		}
		ids, err := d.recordIDs(ctx, []item.Object{key})
		if err != nil {
			return false
		}
		stored, found, err := o.get(ids[0])
		return err == nil && found && stored == nil
	})
}

// collection gives the last segment of a URL's path that takes no field, without any extension.
func collection(url string) string {
	path, _, _ := strings.Cut(url, "?")
	for _, segment := range slices.Backward(strings.Split(path, "/")) {
		if segment != "" && !strings.Contains(segment, "{") {
			name, _, _ := strings.Cut(segment, ".")
			return name
		}
	}
	return ""
}
