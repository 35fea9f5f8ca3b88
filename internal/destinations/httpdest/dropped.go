package httpdest

import (
	"maps"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// maxProbed limits how many elements of an array are checked for parts that `record` drops.
const maxProbed = 100

// A path leads into a JSON value, by field names and array indexes.
type path []any

func (p path) to(step any) path { return append(slices.Clip(p), step) }

func (p path) String() string {
	steps := make([]string, len(p))
	for i, step := range p {
		steps[i] = text(step)
	}
	return strings.Join(steps, ".")
}

// A dropFinder finds the parts of a reply that `record` drops, and that a PUT would therefore erase.
// A part is dropped if `record` gives the same result without it.
type dropFinder struct {
	reader *operation
	job    *job
	// kept are the dropped parts that went back into the request, and lost those that have no place there.
	kept, lost []string
}

// keepDropped adds to the body of a PUT the parts that `record` dropped from the job's record, or fails
// if they have no place there. unchanged is the body that would write the record as it was read. The
// parts have a place only if that body names its fields as the reply does.
func (d *destination) keepDropped(j *job, body, unchanged any) (whole any, kept []string, err error) {
	f := &dropFinder{reader: d.reader, job: j}
	home, stored := f.unwrap()
	if place, found := f.placeIn(unchanged, home, stored); found {
		body = edit(body, place, func(sent any) any { return f.fill(sent, stored, home) })
	} else {
		f.findLost(stored, home)
	}
	if f.lost != nil {
		return nil, nil, item.Fail(item.Rejected, "`record` drops %s from record %s, and a PUT would erase that for good; "+
			"set `update: {method: PATCH}`, or make `record` keep it. What the API does not take can be left out in `body`",
			item.Shorten(strings.Join(f.lost, ", "), 200), item.Preview(j.Key))
	}
	return body, f.kept, nil
}

func (f *dropFinder) drops(p path) bool {
	record, err := f.reader.recordOf(without(f.job.raw, p))
	return err == nil && item.Equal(record, f.job.Current)
}

// unwrap finds the record inside envelopes such as {"data": …, "meta": …}.
func (f *dropFinder) unwrap() (home path, stored item.Object) {
	stored, _ = f.job.raw.(item.Object)
	for stored != nil && !hasValues(stored, f.job.Key) {
		used := slices.DeleteFunc(slices.Collect(maps.Keys(stored)), func(name string) bool { return f.drops(home.to(name)) })
		if len(used) != 1 || f.job.Current[used[0]] != nil {
			break
		}
		inner, nested := stored[used[0]].(item.Object)
		if !nested {
			break
		}
		home, stored = home.to(used[0]), inner
	}
	return home, stored
}

// placeIn finds the object in a body that names its fields as the stored record does.
func (f *dropFinder) placeIn(body any, home path, stored item.Object) (path, bool) {
	places := []path{home, nil}
	if envelope, _ := body.(item.Object); len(envelope) == 1 {
		places = append(places, path{slices.Collect(maps.Keys(envelope))[0]})
	}
	for _, place := range places {
		sent, fits := valueAt(body, place).(item.Object)
		for name, value := range sent {
			_, known := stored[name]
			fits = fits && (known || tracking.Empty(value) || f.job.Key[name] != nil)
		}
		if fits {
			return place, true
		}
	}
	return nil, false
}

// fill returns a sent value with the dropped parts of the stored value, which is at p in the reply.
func (f *dropFinder) fill(sent, stored any, p path) any {
	if item.Equal(sent, stored) {
		return sent
	}
	switch sent := sent.(type) {
	case item.Object:
		fields, _ := stored.(item.Object)
		whole := overlay(nil, sent)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			value, has := sent[name]
			switch {
			case has:
				whole[name] = f.fill(value, fields[name], p.to(name))
			case !tracking.Empty(fields[name]) && f.drops(p.to(name)):
				whole[name], f.kept = fields[name], append(f.kept, p.to(name).String())
			}
		}
		return whole
	case []any:
		// Sent and stored elements cannot be matched, so their dropped parts are lost. But a list of
		// objects that is sent as a list of ids loses nothing.
		elements, _ := stored.([]any)
		for i, element := range elements[:min(len(elements), maxProbed)] {
			if f.drops(p.to(i)) {
				f.lost = append(f.lost, p.to(i).String())
			} else if slices.ContainsFunc(sent, isObject) {
				f.findLost(element, p.to(i))
			}
		}
	}
	return sent
}

// findLost lists the dropped fields of a stored value that cannot be sent back.
func (f *dropFinder) findLost(stored any, p path) {
	fields, _ := stored.(item.Object)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[name]; {
		case tracking.Empty(value), f.job.Key[name] != nil && item.Equal(value, f.job.Key[name]):
		case f.drops(p.to(name)):
			f.lost = append(f.lost, p.to(name).String())
		default:
			f.findLost(value, p.to(name))
		}
	}
}

func isObject(v any) bool {
	_, ok := v.(item.Object)
	return ok
}

func valueAt(v any, p path) any {
	for _, step := range p {
		fields, _ := v.(item.Object)
		v = fields[step.(string)]
	}
	return v
}

// edit returns a copy of v in which change has replaced the part at p.
func edit(v any, p path, change func(any) any) any {
	if len(p) == 0 {
		return change(v)
	}
	switch v := v.(type) {
	case item.Object:
		name := p[0].(string)
		return overlay(v, item.Object{name: edit(v[name], p[1:], change)})
	case []any:
		i, elements := p[0].(int), slices.Clone(v)
		elements[i] = edit(v[i], p[1:], change)
		return elements
	}
	return v
}

// without returns a copy of v that lacks the part at p.
func without(v any, p path) any {
	last := len(p) - 1
	return edit(v, p[:last], func(parent any) any {
		if i, indexed := p[last].(int); indexed {
			return slices.Delete(slices.Clone(parent.([]any)), i, i+1)
		}
		fields := maps.Clone(parent.(item.Object))
		delete(fields, p[last].(string))
		return fields
	})
}
