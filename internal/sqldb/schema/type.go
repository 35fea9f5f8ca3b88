package schema

import (
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A Type says what a column holds, in terms that every dialect can declare.
type Type struct {
	// These fields are as in sqldb.Column, but Kind is neither Other nor Array.
	Kind                               sqldb.Kind
	Size, Scale                        int
	Scaled, Unsigned, Padded, Verbatim bool
	// Duration says that a Time may be negative, or longer than a day.
	Duration bool
	// Labels lists the values of an enum, which is of the kind Text. Name is that of its type.
	Labels []string
	Name   Name
	// StandIn says that the type keeps the values but not their meaning, as text does for an interval.
	StandIn bool
	// Guessed says that neither a declaration nor a value tells the type.
	Guessed bool
	// Wider takes the place of this type if some row does not fit. By default that is text.
	Wider *Type
	// Longest is the length in characters of the longest value, if that is more than ShortKey. It is known for keys.
	Longest int

	// keyed says that a key has the column, so that it needs a length.
	keyed bool
}

// ShortKey is a length that fits in any key.
const ShortKey = 32

// The most digits that a decimal with no limits is given in a database that needs some.
const (
	MaxDigits = 65
	MaxScale  = 30
)

func typeOf(c *sqldb.Column) *Type {
	t := &Type{Kind: c.Kind, Size: c.Size, Scale: c.Scale, Scaled: c.Scaled, Unsigned: c.Unsigned, Padded: c.Padded, Verbatim: c.Verbatim}
	switch {
	case c.Kind == sqldb.Array:
		return &Type{Kind: sqldb.JSON, StandIn: true}
	case c.OwnClass == sqldb.ClassMoney:
		return &Type{Kind: sqldb.Decimal, Size: 19, Scale: c.Scale, Scaled: true}
	case c.Kind == sqldb.Other:
		return &Type{Kind: sqldb.Text, Size: c.Size, StandIn: c.OwnClass != sqldb.ClassText}
	case c.Kind == sqldb.Decimal && c.Scaled:
		// PostgreSQL's scale may be negative, or more than the precision.
		t.Scale = max(c.Scale, 0)
		t.Size = max(c.Size-c.Scale, 0) + t.Scale
	}
	return t
}

// Bits returns the size of a signed integer that holds every value of an Integer.
func (t *Type) Bits() int {
	if t.Unsigned {
		return t.Size + 1
	}
	return t.Size
}

// FitsDouble reports whether a float keeps every value of a Decimal.
func (t *Type) FitsDouble() bool { return t.Scaled && t.Size <= sqldb.SafeDigits(64) }

func (t *Type) isNumber() bool {
	return t.Kind == sqldb.Integer || t.Kind == sqldb.Decimal || t.Kind == sqldb.Float
}

// hasLength reports whether Size counts characters or bytes.
func (t *Type) hasLength() bool {
	return t.Kind == sqldb.Text && t.Labels == nil || t.Kind == sqldb.Bytes
}

func (t *Type) isLarge() bool { return t.hasLength() && t.Size == 0 }

func (t *Type) comparesWith(other *Type) bool {
	return t == other || t.isNumber() && other.isNumber() || t.Kind == other.Kind && t.Labels == nil && other.Labels == nil
}

// takes reports whether the destination's conversions accept a decoded value for a column of this type.
func (t *Type) takes(v any, to Dialect) bool {
	text, isText := v.(string)
	column := &sqldb.Column{Dialect: to, Kind: t.Kind, Size: t.Size, Scale: t.Scale, Scaled: t.Scaled, Unsigned: t.Unsigned}
	column.Verbatim = t.Verbatim && !to.Syntax().ParsedJSON
	dynamic := to.Traits().DynamicTypes
	switch {
	case t.Labels != nil:
		return slices.Contains(t.Labels, text)
	case t.Kind == sqldb.Time:
		return t.Duration || strings.Index(text, ":") == 2 && text[0] != '-' && text <= "24:00:00"
	case t.Kind == sqldb.Bytes, t.Kind == sqldb.Bits, t.Kind == sqldb.Text && !isText, t.Kind == sqldb.JSON && dynamic:
		return true
	case dynamic && column.HoldsDates():
		column.Kind = sqldb.Timestamp
	case t.Kind == sqldb.Decimal && !t.Scaled && to.Syntax().BoundedDecimals:
		column.Size, column.Scale, column.Scaled = MaxDigits, MaxScale, true
	case t.Kind == sqldb.Decimal && dynamic:
		column.Verbatim = true
	}
	_, err := column.Encode(v, false)
	return err == nil
}

// losesMembers reports whether a cell is JSON that repeats a name in an object, of which the destination would keep only the last.
func (t *Type) losesMembers(cell sqldb.Cell, to Dialect) bool {
	if t.Kind != sqldb.JSON || !t.Verbatim || !to.Syntax().ParsedJSON {
		return false
	}
	_, err := item.Decode([]byte(sqldb.CellText(cell)))
	return err != nil
}

// widened returns the type for a column that holds a value which t does not take.
func (t *Type) widened() *Type {
	switch {
	case t.Wider != nil:
		return t.Wider
	case t.Kind == sqldb.Text && t.Labels == nil:
		return &Type{Kind: sqldb.Bytes, StandIn: true}
	case t.Labels != nil:
		return &Type{Kind: sqldb.Text}
	case t.Kind == sqldb.JSON || t.Kind == sqldb.Decimal:
		return &Type{Kind: sqldb.Text, StandIn: true}
	}
	// This is enough for any date or float.
	return &Type{Kind: sqldb.Text, Size: 40, StandIn: true}
}

// merged returns a type that takes the values of both.
func merged(a, b *Type) *Type {
	t := *a
	t.Longest, t.StandIn = max(a.Longest, b.Longest), a.StandIn || b.StandIn
	switch {
	case b.Guessed:
		return a
	case a.Guessed:
		return b
	case a.Kind != b.Kind && a.isNumber() && b.isNumber():
		return &Type{Kind: sqldb.Decimal}
	case a.Kind == sqldb.Boolean && b.Kind == sqldb.Integer:
		return b
	case a.Kind == sqldb.Integer && b.Kind == sqldb.Boolean:
		return a
	case a.Kind != b.Kind && (a.Kind == sqldb.Bytes || b.Kind == sqldb.Bytes) && a.hasLength() && b.hasLength():
		return &Type{Kind: sqldb.Bytes, Longest: 4 * t.Longest, StandIn: true}
	case a.Kind != b.Kind, !slices.Equal(a.Labels, b.Labels):
		return &Type{Kind: sqldb.Text, Longest: t.Longest, StandIn: a.Kind != b.Kind}
	case a.Kind == sqldb.Integer && a.Unsigned != b.Unsigned:
		t.Size, t.Unsigned = max(a.Bits(), b.Bits()), false
	case a.Kind == sqldb.Decimal && a.Scaled && b.Scaled:
		t.Scale = max(a.Scale, b.Scale)
		t.Size = max(a.Size-a.Scale, b.Size-b.Scale) + t.Scale
	case a.Size == 0 || b.Size == 0:
		t.Size, t.Scale, t.Scaled = 0, max(a.Scale, b.Scale), a.Scaled && b.Scaled
	default:
		t.Size, t.Scale = max(a.Size, b.Size), max(a.Scale, b.Scale)
	}
	t.Padded, t.Duration = a.Padded || b.Padded, a.Duration || b.Duration
	return &t
}
