package tracking

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/internal/item"
)

// An Image is some fields of a record at one time. Its methods leave it as it is.
type Image struct {
	Values map[string]jsontext.Value `json:"values"`
	Absent []string                  `json:"absent,omitempty"`
}

// Has reports whether the image knows a field's value, or that there was none.
func (image *Image) Has(name string) bool {
	return image != nil && (image.Values[name] != nil || slices.Contains(image.Absent, name))
}

// With adds the current value of each of some fields that the image does not know yet.
func (image *Image) With(current, fields item.Object) (_ *Image, err error) {
	out := image.Without()
	buffer := make([]byte, 0, 16*len(fields))
	for name := range fields {
		if image.Has(name) {
			continue
		}
		v, present := current[name]
		if !present {
			out.Absent = append(out.Absent, name)
			continue
		}
		// Each value takes the room that the one before has left.
		buffer, err = item.AppendEncoded(buffer[len(buffer):], v)
		if err != nil {
			return nil, err
		}
		out.Values[name] = slices.Clip(buffer)
	}
	slices.Sort(out.Absent)
	return out, nil
}

// WithImage adds the fields of another image that this one does not know.
func (image *Image) WithImage(other *Image) *Image {
	out := other.Without(slices.Concat(slices.Collect(maps.Keys(image.Values)), image.Absent)...)
	maps.Copy(out.Values, image.Values)
	out.Absent = slices.Sorted(slices.Values(slices.Concat(out.Absent, image.Absent)))
	return out
}

// Without gives a copy that lacks some fields.
func (image *Image) Without(names ...string) *Image {
	out := &Image{Values: map[string]jsontext.Value{}}
	if image == nil {
		return out
	}
	maps.Copy(out.Values, image.Values)
	for _, name := range names {
		delete(out.Values, name)
	}
	out.Absent = slices.DeleteFunc(slices.Clone(image.Absent), func(name string) bool { return slices.Contains(names, name) })
	return out
}

// ShownBy reports whether a record has exactly the image's fields, digit for digit.
func (image *Image) ShownBy(record item.Object) bool {
	if record == nil || image == nil {
		return false
	}
	for name, stored := range image.Values {
		v, present := record[name]
		if encoded, _ := item.Encode(v); !present || string(encoded) != string(stored) {
			return false
		}
	}
	return !slices.ContainsFunc(image.Absent, func(name string) bool {
		_, present := record[name]
		return present
	})
}

// Save keeps the values that a write of these fields is the first to replace.
func (r *Record) Save(current, fields item.Object) (err error) {
	if r.Before != nil {
		r.Before, err = r.Before.With(current, fields)
		return err
	}
	if len(r.Fields) == 0 {
		// It was written under `owned`, so nothing tells jetferry's own values from others.
		return nil
	}
	displaced := item.Object{}
	for name, value := range current {
		if _, written := fields[name]; written && !r.Fields.Has(name) && !Empty(value) {
			displaced[name] = value
		}
	}
	if len(displaced) > 0 {
		r.Displaced, err = r.Displaced.With(current, displaced)
	}
	return err
}

// Original gives some written fields as they were until jetferry first wrote them.
func (r *Record) Original(names []string) *Image {
	saved := r.Before
	if saved == nil {
		saved = r.Displaced
	}
	out := &Image{Values: map[string]jsontext.Value{}}
	for _, name := range names {
		if saved != nil && saved.Values[name] != nil {
			out.Values[name] = saved.Values[name]
		} else {
			out.Absent = append(out.Absent, name)
		}
	}
	return out
}

// Untrack stops tracking some fields, which are jetferry's no longer.
func (r *Record) Untrack(names ...string) {
	if len(names) == 0 {
		return
	}
	r.Fields, r.Altered = r.Fields.Without(names...), r.Altered.Without(names...)
	r.Opaque = slices.DeleteFunc(slices.Clone(r.Opaque), func(name string) bool { return slices.Contains(names, name) })
	if r.Before != nil {
		r.Before = r.Before.Without(names...)
	}
	r.Displaced = r.Displaced.Without(names...)
	if len(r.Displaced.Values) == 0 {
		r.Displaced = nil
	}
}
