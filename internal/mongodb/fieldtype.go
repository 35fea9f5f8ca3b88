package mongodb

import (
	"errors"
	"slices"
	"strings"
)

// A FieldType is an entry of `types`: a BSON type, or the order of an embedded document's fields.
type FieldType struct {
	name string
	// Exactly one of these is set.
	parse parser
	order []string
}

var fieldTypes = map[string]parser{
	"objectId": parseObjectID, "date": parseDate, "date(truncated)": parseTruncatedDate,
	"decimal": parseDecimal, "double": parseDouble, "int": parseInt, "long": parseLong,
	"uuid": parseUUID, "binData": parseBinary, "string": parseString,
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *FieldType) UnmarshalText(text []byte) error {
	*t = FieldType{name: string(text), parse: fieldTypes[string(text)]}
	if t.parse != nil {
		return nil
	}
	list, isDocument := strings.CutPrefix(t.name, "document(")
	list, isClosed := strings.CutSuffix(list, ")")
	if !isDocument || !isClosed {
		return errors.New(`it must be objectId, date, date(truncated), decimal, double, int, long, uuid, binData, string, or a field order such as "document(shop, sku)"`)
	}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if slices.Contains(t.order, name) {
			return errors.New("it lists a field twice")
		}
		t.order = append(t.order, name)
	}
	return nil
}
