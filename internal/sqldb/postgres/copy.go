package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// Copy implements sqldb.Copier, with the text format of COPY.
func (c *conn) Copy(ctx context.Context, rows sqldb.Rows) error {
	size := 0
	for _, row := range rows.Cells {
		size += sqldb.ByteSize(row) + 3*len(row)
	}
	data := make([]byte, 0, size)
	for _, row := range rows.Cells {
		for _, cell := range row {
			data = append(appendCell(data, cell), '\t')
		}
		data[len(data)-1] = '\n'
	}
	statement := fmt.Sprintf("COPY %s (%s) FROM STDIN", rows.Table.SQL, sqldb.NameList(rows.Columns))
	if err := c.flush(ctx); err != nil {
		return err
	}
	tag, err := c.pg.CopyFrom(ctx, bytes.NewReader(data), statement)
	if err == nil && int(tag.RowsAffected()) != len(rows.Cells) {
		return &sqldb.Refusal{Message: fmt.Sprintf("the server took %d of %d rows", tag.RowsAffected(), len(rows.Cells))}
	}
	return Classify(ctx, err)
}

// escapes has the letter that stands for a byte after a backslash.
var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendCell(data []byte, cell sqldb.Cell) []byte {
	if cell == nil {
		return append(data, `\N`...)
	}
	text, start := sqldb.CellText(cell), 0
	for i := range len(text) {
		if letter := escapes[text[i]]; letter != 0 {
			data, start = append(append(data, text[start:i]...), '\\', letter), i+1
		}
	}
	return append(data, text[start:]...)
}

// Predict implements sqldb.Copier. Encode has refused all that the column would round or cut.
func (*conn) Predict(c *sqldb.Column, v any, cell sqldb.Cell) (stored any, sure bool) {
	text, _ := cell.(string)
	switch c.Kind {
	case sqldb.Text:
		if c.Padded && c.Size > 0 {
			return text + strings.Repeat(" ", c.Size-utf8.RuneCountInString(text)), true
		}
		return cell, c.Cast != `"char"`
	case sqldb.Other:
		isEnum := c.OwnClass == sqldb.ClassText
		return cell, isEnum
	case sqldb.UUID:
		return cell, true
	case sqldb.Integer, sqldb.Decimal:
		return predictNumber(v, text)
	case sqldb.Float:
		return predictFloat(v, text, c.Size)
	case sqldb.Boolean:
		return text == "1", true
	case sqldb.Date:
		return cell, isNearDate(text)
	case sqldb.Timestamp, sqldb.Instant:
		return c.Decode(cell, sqldb.Restorable), isNearDate(text)
	case sqldb.Time:
		return c.Decode(cell, sqldb.Restorable), len(text) >= len(time.TimeOnly) && text[0] != '-' && text[2] == ':'
	case sqldb.Bytes:
		return c.Decode(cell, sqldb.Restorable), true
	case sqldb.JSON:
		return predictJSON(c, v, text)
	default:
		return nil, false
	}
}

// isNearDate reports whether an encoded date or timestamp is in the years 1 to 9999.
func isNearDate(text string) bool {
	return len(text) >= len(time.DateOnly) && text[4] == '-' && !strings.HasSuffix(text, "BC")
}

func predictNumber(v any, text string) (any, bool) {
	if _, isNumber := v.(json.Number); isNumber {
		return v, true
	}
	return json.Number(text), sqldb.IsJSONNumber(text)
}

// predictFloat relies on the server printing the fewest digits that name the float.
func predictFloat(v any, text string, bits int) (any, bool) {
	if len(text) <= sqldb.SafeDigits(bits) && !strings.ContainsAny(text, "eE") && sqldb.IsJSONNumber(text) {
		return predictNumber(v, text)
	}
	f, err := strconv.ParseFloat(text, bits)
	// From this size on, the server may print one more digit than Go does.
	limit := 1e15
	if bits == 32 {
		limit = 1e6
	}
	if err != nil || math.IsNaN(f) || math.Abs(f) >= limit {
		return nil, false
	}
	shortest := sqldb.FormatFloat(f, bits)
	if shortest == text {
		return predictNumber(v, text)
	}
	return json.Number(shortest), true
}

// maxPredictedJSON keeps a document far from the size at which Decode gives up, although the server adds spaces.
const maxPredictedJSON = 1 << 20

// predictJSON is not sure of a jsonb value that decodes to a mark, since that holds the server's own layout.
func predictJSON(c *sqldb.Column, v any, text string) (any, bool) {
	if _, isText := v.(string); isText || c.Verbatim {
		v = c.Decode(text, sqldb.Restorable)
	}
	return v, c.Verbatim || !sqldb.IsMark(v) && len(text) <= maxPredictedJSON
}
