package batch

import (
	"maps"
	"slices"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// hashFields hashes the values that a record has in the written fields. If those have the names of like, they need no sorting.
func hashFields(record, written item.Object, like tracking.Fields) tracking.Fields {
	fields := make(tracking.Fields, len(written))
	if hasNamesOf(written, like) {
		copy(fields, like)
	} else {
		for i, name := range slices.Sorted(maps.Keys(written)) {
			fields[i].Name = name
		}
	}
	for i := range fields {
		name := fields[i].Name
		fields[i] = tracking.Field{Name: name, Hash: tracking.FieldHash(record, name)}
	}
	return fields
}

// hashAsSent is hashFields for a record that is stored as it was sent, which has been hashed already.
func (c *change) hashAsSent() tracking.Fields {
	sent := c.step.Members
	fields := make(tracking.Fields, len(sent.Names))
	for i, name := range sent.Names {
		fields[i] = tracking.Field{Name: name, Hash: tracking.ShortHash(sent.Hashes[i])}
	}
	for _, field := range c.result.Converted {
		if i, found := slices.BinarySearch(sent.Names, field.Name); found {
			fields[i].Hash = tracking.ValueHash(field.Value)
		}
	}
	if len(c.fields) < len(fields) {
		return slices.DeleteFunc(fields, func(field tracking.Field) bool { return !c.target.Compares(field.Name) })
	}
	return fields
}

// hasNamesOf reports whether a record has those fields and no others.
func hasNamesOf(record item.Object, fields tracking.Fields) bool {
	return len(record) == len(fields) && !slices.ContainsFunc(fields, func(field tracking.Field) bool {
		_, present := record[field.Name]
		return !present
	})
}

// hasOnly is hasNamesOf for fields that were hashed from the record, and is quicker.
func hasOnly(record item.Object, hashed tracking.Fields) bool {
	return len(record) == len(hashed) && !slices.ContainsFunc(hashed, func(field tracking.Field) bool { return field.Hash == tracking.Absent })
}

// acceptFields lets these values count as unedited. A record with no fields takes the list as its own.
func acceptFields(r *tracking.Record, fields tracking.Fields) {
	if len(r.Fields) == 0 {
		r.Fields = fields
		return
	}
	for i, field := range fields {
		known := i < len(r.Fields) && r.Fields[i].Hash == field.Hash && r.Fields[i].Name == field.Name
		if !known {
			r.Accept(field.Name, field.Hash)
		}
	}
}
