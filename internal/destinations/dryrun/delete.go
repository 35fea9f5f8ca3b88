package dryrun

import (
	"context"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

func (d *double) Delete(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := slices.Repeat([]connector.Result{{Done: true}}, len(requests))
	if vetter, ok := d.Destination.(connector.DeleteValidator); ok {
		asked := slices.Clone(requests)
		for i := range asked {
			// Nothing refers to a record that only the plan has made.
			asked[i].Force = asked[i].Force || standsIn(asked[i].Key)
		}
		var err error
		results, err = vetter.ValidateDeletes(ctx, asked, func(url string, record item.Object) bool { return d.stage.deleted(ctx, url, record) })
		if err != nil {
			return nil, err
		}
	}
	return results, d.pretend(ctx, requests, results)
}

// deleted reports whether the plan has deleted a record that the API still lists at a URL.
// The record is taken to belong to a destination whose URL names the same collection.
func (s *Stage) deleted(ctx context.Context, url string, record item.Object) bool {
	return slices.ContainsFunc(s.doubles, func(d *double) bool {
		key, _ := item.Pick(record, d.real.Key)
		if key == nil || d.settings.Info.URL == "" || collection(d.settings.Info.URL) != collection(url) {
			return false
		}
		slots, err := d.slots(ctx, []item.Object{key})
		if err != nil {
			return false
		}
		stored, staged, err := s.get(slots[0])
		return err == nil && staged && stored == nil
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
