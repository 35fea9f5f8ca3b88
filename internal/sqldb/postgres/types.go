package postgres

import (
	"strings"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// typesByOID holds rows of pg_type by oid.
type typesByOID map[string]pgType

type pgType struct {
	// column is a column of the type, with no modifier.
	column sqldb.Column
	// base is the oid of a domain's base type, which has this modifier. element is that of an array's elements.
	base, element string
	modifier      int
}

// lookUpTypes returns these types, and those that they are domains or arrays of.
func lookUpTypes(catalog *sqldb.Catalog, oids []sqldb.Cell) typesByOID {
	rows := catalog.Rows(`
		WITH RECURSIVE used(oid) AS (
			SELECT unnest($1::text[])::oid
			UNION SELECT unnest(ARRAY[typbasetype, typelem]) FROM pg_type JOIN used USING (oid))
		SELECT oid, CASE WHEN typnamespace = 'pg_catalog'::regnamespace OR typname = 'citext' THEN typname END,
			format_type(oid, -1), nullif(typbasetype, 0),
			CASE WHEN typinput = 'array_in'::regproc AND typdelim = ',' THEN typelem END, typtypmod, typtype
		FROM pg_type JOIN used USING (oid)`, oids)
	types := typesByOID{}
	for _, r := range rows {
		c := columnOfType[r[1]]
		c.Dialect, c.Cast, c.Type = Dialect, r[2], r[2]
		// A compound type is a composite, a range or a multirange.
		c.Compound = strings.ContainsAny(r[6], "crm")
		if isEnum := r[6] == "e"; isEnum {
			c.OwnClass = sqldb.ClassText
		}
		if c.OwnClass == sqldb.ClassMoney {
			// How the server writes money depends on its lc_monetary.
			for _, money := range catalog.Rows(`SELECT scale(1::money::numeric), substring(1.5::money::text FROM '1(\D+)5')`) {
				c.Scale, c.Scaled, c.DecimalMark = money.Int(0), true, money[1]
			}
		}
		types[r[0]] = pgType{column: c, base: r[3], element: r[4], modifier: r.Int(5)}
	}
	return types
}

var columnOfType = map[string]sqldb.Column{
	"int2": {Kind: sqldb.Integer, Size: 16}, "int4": {Kind: sqldb.Integer, Size: 32}, "int8": {Kind: sqldb.Integer, Size: 64},
	"oid": {Kind: sqldb.Integer, Size: 32, Unsigned: true}, "numeric": {Kind: sqldb.Decimal},
	"float4": {Kind: sqldb.Float, Size: 32}, "float8": {Kind: sqldb.Float, Size: 64},
	"text": {Kind: sqldb.Text}, "varchar": {Kind: sqldb.Text}, "bpchar": {Kind: sqldb.Text, Padded: true},
	"citext": {Kind: sqldb.Text, Collation: `"default"`}, "name": {Kind: sqldb.Text, Size: 63},
	"bool": {Kind: sqldb.Boolean}, "bytea": {Kind: sqldb.Bytes}, "uuid": {Kind: sqldb.UUID},
	"json": {Kind: sqldb.JSON, Verbatim: true}, "jsonb": {Kind: sqldb.JSON},
	"date": {Kind: sqldb.Date}, "time": {Kind: sqldb.Time}, "timestamp": {Kind: sqldb.Timestamp}, "timestamptz": {Kind: sqldb.Instant},
	"char": {Kind: sqldb.Text}, "money": {OwnClass: sqldb.ClassMoney}, "bit": {OwnClass: sqldb.ClassBits}, "varbit": {OwnClass: sqldb.ClassBits},
	"timetz": {OwnClass: sqldb.ClassTime}, "interval": {OwnClass: sqldb.ClassInterval},
}

// column describes a column of a type. A domain is described as its base type.
func (types typesByOID) column(oid string, modifier int) *sqldb.Column {
	t := types[oid]
	if t.base != "" {
		base := types.column(t.base, t.modifier)
		base.Domain = true
		return base
	}
	c := t.column
	c.HasModifier = modifier >= 0
	// The modifier of a text or a numeric counts the four bytes of a value's header.
	switch limit := modifier - 4; {
	case t.element != "":
		c.Kind, c.Element = sqldb.Array, types.column(t.element, modifier)
	case c.OwnClass == sqldb.ClassBits:
		c.Size = max(modifier, 0)
	case c.Kind == sqldb.Text && limit >= 0:
		c.Size = limit
	case c.Kind == sqldb.Decimal && limit >= 0:
		// The precision is in the upper 16 bits, and the scale is a signed number in the lower 11.
		c.Size, c.Scale, c.Scaled = limit>>16, (limit&0x7ff^1024)-1024, true
	case c.Class() == sqldb.ClassTime || c.Kind == sqldb.Timestamp || c.Kind == sqldb.Instant:
		c.Scale, c.Scaled = modifier, true
		if modifier < 0 {
			c.Scale = 6
		}
	}
	return &c
}
