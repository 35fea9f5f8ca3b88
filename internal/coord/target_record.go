package coord

import (
	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// RecordFor maps an item, checks the result against the destination's schema, and converts it.
func (t *Target) RecordFor(from item.Typed, refs mapping.Refs, conversion connector.Conversion) (item.Object, *item.Failure) {
	mapped, err := t.Def.Map.Record(from.Value, refs)
	if err != nil {
		return nil, t.MapFailure(err)
	}
	if err := t.Def.Schema.Validate(mapped); err != nil {
		return nil, item.Fail(item.Invalid, "%s: the record %v", t.Name, err)
	}
	record, failure := conversion.Convert(mapped, from)
	return record, t.WrapFailure(failure)
}
