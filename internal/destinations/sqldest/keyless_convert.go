package sqldest

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A keylessConversion makes a record of a mapped row and of the number of copies that its item has.
type keylessConversion struct {
	connector.Conversion
	// mentioned lists the fields that `map` names.
	mentioned []string
}

func (k *keyless) Conversion(ctx context.Context) (connector.Conversion, error) {
	columns, err := k.d.Conversion(ctx)
	v := keylessConversion{Conversion: columns}
	if k.d.env.Map != nil {
		v.mentioned = k.d.env.Map.Names()
	}
	return v, err
}

// MakesKeys tells dryrun.Empty that records have no key until they are converted.
func (*keyless) MakesKeys() {}

// Surveyed has the discoverer map every field, since the key is made of them all.
func (v keylessConversion) Surveyed() []string {
	return slices.Concat(v.Conversion.Surveyed(), v.mentioned)
}

func (v keylessConversion) Convert(mapped item.Object, from item.Typed) (item.Object, *item.Failure) {
	copies := 1
	if source, _ := from.Value.(item.Object); source[item.CopiesField] != nil {
		text, _ := item.Text(source[item.CopiesField])
		copies, _ = strconv.Atoi(text) // What is no number gives 0.
		if copies < 1 {
			return nil, item.Fail(item.Invalid, "the item's field %q is %s; it must be a whole number from 1", item.CopiesField, item.Preview(source[item.CopiesField]))
		}
	}
	fields, failure := v.Conversion.Convert(onlyColumns(mapped), from)
	if failure != nil {
		return nil, failure
	}
	return recordOf(fields, copies), nil
}

// onlyColumns leaves out the fields that a keyless source adds, also where `map` has changed the case of all names.
func onlyColumns(mapped item.Object) item.Object {
	fields := maps.Clone(mapped)
	maps.DeleteFunc(fields, func(name string, _ any) bool {
		return strings.EqualFold(name, item.RowField) || strings.EqualFold(name, item.CopiesField)
	})
	return fields
}
