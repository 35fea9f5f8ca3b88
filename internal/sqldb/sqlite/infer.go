package sqlite

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// contents sums up the cells of a column, since its declared type does not limit them.
type contents struct {
	integers, reals, texts, blobs bool
	// notBoolean and notDouble say that some number is neither 0 nor 1, or an integer that a float would round.
	notBoolean, notDouble bool
	// whole and scale are the most digits before and after the point.
	whole, scale int
	longest      int
	// textKinds has, for the texts, Decimal, JSON, Date, Timestamp, Instant or Text.
	textKinds map[sqldb.Kind]bool
}

// inferTypes reads every row.
func inferTypes(catalog *sqldb.Catalog, t *schema.Table) {
	all := make([]contents, len(t.Columns))
	cells := sqldb.Map(t.Columns, func(c *schema.Column) string { return limited(c.Source.SQL()) })
	catalog.Each("SELECT "+strings.Join(cells, ", ")+" FROM "+t.Source.SQL, func(row []sqldb.Cell) {
		for i, c := range t.Columns {
			if row[i] != sqldb.TooLong {
				all[i].add(row[i], c.Source)
			}
		}
	})
	for i, c := range t.Columns {
		held := &all[i]
		c.Type = held.portableType(c.Source)
		c.Type.Longest = held.longest
		numbers := held.integers || held.reals
		c.Type.Guessed = c.Source.Kind == sqldb.Any && !numbers && !held.texts && !held.blobs
		switch {
		case held.blobs && numbers:
			c.Encoding = sqldb.Base64
			t.Note("the types of the values in %s, which has both numbers and blobs; it becomes text, with blobs as base64", c.Source.Name)
		case held.texts && (held.blobs || numbers && c.Type.Kind == sqldb.Text):
			t.Note("the types of the values in %s, which has text beside others", c.Source.Name)
		}
	}
}

func (h *contents) add(cell sqldb.Cell, c *sqldb.Column) {
	switch cell := cell.(type) {
	case int64:
		h.integers, h.notBoolean, h.notDouble = true, h.notBoolean || cell != 0 && cell != 1, h.notDouble || cell > 1<<53 || cell < -1<<53
		h.addDigits(strconv.FormatInt(cell, 10))
	case float64:
		h.reals, h.notBoolean = true, true
		if math.IsInf(cell, 0) {
			h.whole = math.MaxInt32
		} else {
			h.addDigits(strconv.FormatFloat(cell, 'f', -1, 64))
		}
	case []byte:
		h.blobs, h.longest = true, max(h.longest, len(cell))
	case string:
		h.texts, h.longest = true, max(h.longest, utf8.RuneCountInString(cell))
		if h.textKinds == nil {
			h.textKinds = map[sqldb.Kind]bool{}
		}
		if !h.textKinds[sqldb.Text] {
			h.textKinds[kindOfText(cell, c)] = true
		}
	}
}

func (h *contents) addDigits(digits string) {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(digits, "-0"), ".")
	h.whole, h.scale = max(h.whole, len(whole)), max(h.scale, len(fraction))
}

func declares(c *sqldb.Column, word string) bool {
	return strings.Contains(strings.ToUpper(c.Type), word)
}

// kindOfText takes text for more than text only where the column's type says so.
func kindOfText(text string, c *sqldb.Column) sqldb.Kind {
	switch {
	case c.Kind == sqldb.Timestamp && c.CheckDate(text) == nil:
		return sqldb.KindOfText(text)
	case isDecimalText(c) && sqldb.IsJSONNumber(text):
		return sqldb.Decimal
	case declares(c, "JSON") && strings.IndexAny(text, "{[") == 0 && json.Valid([]byte(text)):
		return sqldb.JSON
	}
	return sqldb.Text
}

// declaredLimits returns the numbers in a type such as DECIMAL(10, 2), or 0.
func declaredLimits(c *sqldb.Column) (size, scale int) {
	numbers := ddlSyntax.Tokenize(c.Type).FromGroup().At(0).Inside
	size, _ = strconv.Atoi(numbers.At(0).Text)
	scale, _ = strconv.Atoi(numbers.At(2).Text)
	return size, scale
}

func (h *contents) portableType(c *sqldb.Column) *schema.Type {
	numbers := h.integers || h.reals
	size, scale := declaredLimits(c)
	switch {
	case h.blobs && numbers, h.texts && numbers:
		return &schema.Type{Kind: sqldb.Text, StandIn: true}
	case h.blobs, c.Kind == sqldb.Bytes && !numbers && !h.texts:
		return &schema.Type{Kind: sqldb.Bytes, StandIn: h.texts}
	case !numbers && (h.texts || c.Kind == sqldb.Text || c.Kind == sqldb.Timestamp || c.Kind == sqldb.Any):
		return h.textType(c, size)
	case c.Kind == sqldb.Boolean && !h.notBoolean:
		return &schema.Type{Kind: sqldb.Boolean}
	case c.Kind == sqldb.Decimal && size >= max(scale, 1) && size <= schema.MaxDigits && h.scale <= scale && h.whole <= size-scale:
		return &schema.Type{Kind: sqldb.Decimal, Size: size, Scale: scale, Scaled: true}
	case c.Kind == sqldb.Decimal, h.reals && h.notDouble:
		return &schema.Type{Kind: sqldb.Decimal}
	case c.Kind == sqldb.Float, h.reals:
		return &schema.Type{Kind: sqldb.Float, Size: 64}
	}
	return &schema.Type{Kind: sqldb.Integer, Size: 64}
}

func (h *contents) textType(c *sqldb.Column, size int) *schema.Type {
	has := h.textKinds
	switch {
	case has[sqldb.Text], has[sqldb.Instant] && (has[sqldb.Timestamp] || has[sqldb.Date]):
	case has[sqldb.Instant]:
		return &schema.Type{Kind: sqldb.Instant}
	case c.Kind == sqldb.Timestamp && (has[sqldb.Timestamp] || declares(c, "TIME")):
		return &schema.Type{Kind: sqldb.Timestamp}
	case c.Kind == sqldb.Timestamp:
		return &schema.Type{Kind: sqldb.Date}
	case has[sqldb.Decimal]:
		return &schema.Type{Kind: sqldb.Decimal}
	case declares(c, "JSON"):
		return &schema.Type{Kind: sqldb.JSON, Verbatim: true}
	}
	if c.Kind != sqldb.Text || h.longest > size {
		size = 0
	}
	return &schema.Type{Kind: sqldb.Text, Size: size, StandIn: c.Kind != sqldb.Text && c.Kind != sqldb.Any}
}
