package dryrun

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

var urlField = regexp.MustCompile(`\{[^{}]*\}`)

// routeOf gives a URL without its query and without the names of its fields.
func routeOf(url string) string {
	path, _, _ := strings.Cut(url, "?")
	return urlField.ReplaceAllString(path, "{}")
}

// withoutDeletedChildren takes what the dry run has deleted out of a record's lists. An issue at
// /issues/{number} lists under `assets` the records of a destination at /issues/{issue}/assets/{id}.
func (d *destination) withoutDeletedChildren(ctx context.Context, key, record item.Object) item.Object {
	for _, child := range d.overlay.destinations {
		if d.route == "" || !strings.HasPrefix(child.route, d.route+"/") {
			continue
		}
		name := collection(child.route)
		list, isList := record[name].([]any)
		if !isList {
			continue
		}
		// The child's URL has the parent's key in its first fields, under names of its own.
		place := item.Object{}
		ours, theirs := template.Parse(d.def.Info.URL).Fields(), template.Parse(child.def.Info.URL).Fields()
		for i := range min(len(ours), len(theirs)) {
			place[theirs[i]] = key[ours[i]]
		}
		record = maps.Clone(record)
		record[name] = slices.DeleteFunc(slices.Clone(list), func(entry any) bool {
			fields, _ := entry.(item.Object)
			placed := item.Object{}
			maps.Copy(placed, fields)
			maps.Copy(placed, place)
			return child.hasDeleted(ctx, placed)
		})
	}
	return record
}

// hasDeleted reports whether the dry run has deleted the record whose key is among these fields.
func (d *destination) hasDeleted(ctx context.Context, fields item.Object) bool {
	key, _ := item.Pick(fields, d.innerTraits.Key)
	if key == nil {
		return false
	}
	ids, err := d.recordIDs(ctx, []item.Object{key})
	if err != nil {
		return false
	}
	stored, found, err := d.overlay.get(ids[0])
	return err == nil && found && stored == nil
}
