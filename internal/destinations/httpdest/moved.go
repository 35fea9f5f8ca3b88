package httpdest

import (
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// replaced lists the fields that only a create takes, and to which a job gives another value than its record was made with.
func (d *destination) replaced(j *job) []string {
	return slices.DeleteFunc(slices.Clone(d.roles.placing), func(name string) bool {
		was, known := j.kept.Fields[name]
		return !known || text(was) == text(j.values[name])
	})
}

// checkMoved fails an update that was to change such a field, unless the record shows that it has.
// The engine cannot tell, since it does not compare the field.
func (d *destination) checkMoved(j *job) {
	if !j.ok() || j.Restore {
		return
	}
	for _, name := range common(d.replaced(j), d.roles.unread) {
		sentAgain := d.sendsFile(j) && slices.Contains(d.carriedRaw(d.updater), name)
		inBody := !slices.Contains(d.roles.apart, name)
		switch {
		case sentAgain, inBody && d.owned, inBody && bodyNames(&d.updater.Operation, name):
		case inBody && showsNewValue(j, name):
		default:
			j.failUnsure(notMoved(j, name, j.kept.Fields[name]))
			return
		}
	}
}

// showsNewValue reports whether the record that was read back has a field's new value: in
// that field, or in one that changed by itself, as project.id does after an update of project_id.
func showsNewValue(j *job, name string) bool {
	now, wanted := j.result.Record, j.values[name]
	if shown, has := now[name]; has && !isObject(shown) {
		return equalFolded(shown, wanted)
	}
	for field, value := range now {
		_, sent := j.Record[field]
		if (!sent || field == name) && !item.Equal(value, j.Current[field]) && mentions(value, text(wanted)) {
			return true
		}
	}
	return false
}

// mentions reports whether a value, a field of it or a segment of a path in it is this text.
func mentions(v any, wanted string) bool {
	if fields, nested := v.(item.Object); nested {
		return slices.ContainsFunc(slices.Collect(maps.Values(fields)), func(v any) bool { return mentions(v, wanted) })
	}
	return text(v) == wanted || slices.Contains(strings.Split(text(v), "/"), wanted)
}

func notMoved(j *job, name string, was any) *item.Failure {
	return item.Fail(item.Rejected, "record %s was created with %s %s, and an update does not change that to %s; roll this item back and run again. "+
		"If the API does change it, make `record` give %[2]s, or name it in update.body", item.Preview(j.Key), name, item.Preview(was), item.Preview(j.values[name]))
}
