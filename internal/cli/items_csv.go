package cli

import (
	"bufio"
	"encoding/csv"
	"regexp"
	"slices"
	"strconv"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/tracking"
)

// notText matches what a spreadsheet would run as a formula, or turn into another number or a date.
var notText = regexp.MustCompile(`^(?:\s*[=+\-@＝＋－＠']|[\t\r\n]|(?:0\d+|\d{12,}|\d+[eE][+-]?\d+|\d*[.,]\d+|\d+(?:[-/.:]\d+)+.*)$)`)

// cell adds the leading apostrophe that keeps a spreadsheet from changing the text.
func cell(text string) string {
	if notText.MatchString(text) {
		return "'" + text
	}
	return text
}

// plain gives a string as itself, and any other JSON value as written.
func plain(v any) string {
	if text, ok := v.(string); ok || v == nil {
		return text
	}
	data, _ := item.Encode(v) // It was decoded a moment ago.
	return string(data)
}

// csvWriter prints the header, which has a column for each key field, and gives the writer of the rows.
func csvWriter(out *bufio.Writer, def *definition.Migration) func(*tracking.Item) error {
	type column struct{ destination, field string }
	var columns []column
	header := []string{"\uFEFFidentity", "state"}
	for _, dest := range def.Destinations {
		for _, field := range dest.Key {
			columns, header = append(columns, column{dest.Name, field}), append(header, cell(dest.Name+"."+field))
		}
		// Where the environment leaves the key fields unknown, the key goes in whole.
		if len(dest.Key) == 0 {
			columns, header = append(columns, column{destination: dest.Name}), append(header, cell(dest.Name))
		}
	}
	w := csv.NewWriter(out)
	_ = w.WriteAll([][]string{append(header, "category", "message", "row")}) // out keeps the error for its next write or flush.
	return func(t *tracking.Item) error {
		identity, _ := item.Decode([]byte(t.Identity))
		cells := []string{cell(plain(identity)), string(t.State)}
		for _, c := range columns {
			var value any
			held := t.Held()
			if i := slices.IndexFunc(held, func(r *tracking.Record) bool { return r.Destination == c.destination && r.Key != nil }); i >= 0 {
				key, _ := coord.DecodeKey(held[i].Key)
				value = key[c.field]
				if c.field == "" {
					value = key
				}
			}
			cells = append(cells, cell(plain(value)))
		}
		failure := make([]string, 3)
		if t.Error != nil {
			failure[0], failure[1] = string(t.Error.Category), cell(t.Error.Message)
		}
		if t.Row > 0 {
			failure[2] = strconv.Itoa(t.Row)
		}
		return w.WriteAll([][]string{append(cells, failure...)})
	}
}
