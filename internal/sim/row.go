package sim

import (
	"maps"
	"reflect"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
)

// A row is a record at the destination, and the truth about it, which the engine never sees.
type row struct {
	fields item.Object
	// base is the record as others have left it. It is nil if it is not theirs.
	base item.Object
	// edits lists the values that others gave to each field while jetferry tracked it.
	edits map[string][]any
	// protected holds those edits that only --force may take away.
	protected item.Object
	// displaced holds what others filled in and jetferry then wrote over, which it must keep.
	displaced item.Object
	// writer is the item that last wrote the row.
	writer item.Identity
	// keyHeldBy is the item that tracked this key when others made the row.
	keyHeldBy item.Identity
	// token and created are the token and the outcome of the create that made it.
	token   string
	created item.Object
	// givenUp says that others changed the row after jetferry had given it up, and tracked it only to undo a run.
	givenUp bool
	// content is the bytes that were uploaded last, which no read shows.
	content string
	// passedOn says that its writer has left it to another item, which need not write it.
	passedOn bool
	// shared says that two items have held it at once, and mailChanged that an update has changed that field.
	shared, mailChanged bool
	// renamed says that others have set its name, which `remember` may not have seen.
	renamed bool
	// exception is why the oracle cannot judge the row any more.
	exception string
}

func (r *row) key() string { return r.fields["key"].(string) }

func (r *row) clone() *row {
	c := *r
	c.fields, c.base, c.edits = maps.Clone(r.fields), maps.Clone(r.base), maps.Clone(r.edits)
	c.protected, c.displaced = maps.Clone(r.protected), maps.Clone(r.displaced)
	return &c
}

// ownFields are those that the destination sets by itself.
var ownFields = []string{"created", "modified", "trashed"}

// names lists the fields that the row has or had, but its key, the destination's own and the one that is never compared.
func (r *row) names() []string {
	both := item.Object{}
	maps.Copy(both, r.base)
	maps.Copy(both, r.fields)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(both)), func(name string) bool {
		return name == "key" || name == createOnlyField || slices.Contains(ownFields, name)
	})
}

// same compares the values of two fields, where nil stands for both null and absent.
func same(a, b any) bool { return reflect.DeepEqual(a, b) }

// protect notes the present value of a field as an edit by others.
func (r *row) protect(name string) {
	r.protected[name] = r.fields[name]
	r.edits[name] = append(slices.Clip(r.edits[name]), r.fields[name])
}

// edited reports whether a field shows a value that others gave it while jetferry tracked it.
func (r *row) edited(name string) bool {
	return slices.ContainsFunc(r.edits[name], func(v any) bool { return same(v, r.fields[name]) })
}

// leftover names a field that is not as others left it, apart from those that are excepted.
func (r *row) leftover(except item.Object) (name string, found bool) {
	for _, name := range r.names() {
		_, excepted := except[name]
		if !excepted && !same(r.fields[name], r.base[name]) && !r.edited(name) {
			return name, true
		}
	}
	return "", false
}
