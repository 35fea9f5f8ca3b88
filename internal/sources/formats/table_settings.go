package formats

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/mapping"
)

// Table holds the settings of CSV, TSV and XLSX.
type Table struct {
	Delimiter   string            `yaml:"delimiter" default:"~the one that fits the header" doc:"The character between the cells of a CSV file, or <tab>."`
	Quote       string            `yaml:"quote" enum:"\" ' none" default:"~the double quote" doc:"The mark around cells in a CSV file, or <none>."`
	Escape      Escape            `yaml:"escape" enum:"backslash quoted none" default:"~only before a quote, if nothing else fits" doc:"Where a backslash is an escape in a CSV file: everywhere, as MySQL writes, only inside quotes, or nowhere."`
	PadRows     bool              `yaml:"pad_rows" doc:"Lets the rows of a CSV file leave out their last cells."`
	HeaderRow   HeaderRow         `yaml:"header_row" default:"~the first with every column that is read" doc:"The row that names the columns, counted from 1, or <none>."`
	ColumnNames []string          `yaml:"column_names" default:"~the header's, or else <column_1> and so on" doc:"The names of all columns in order, for a table with no header or in place of <header_row>'s."`
	Totals      Totals            `yaml:"totals" enum:"skip keep" default:"~those rows fail" doc:"What becomes of sums and notes below the table."`
	Sheet       string            `yaml:"sheet" default:"~the first visible one with the columns that are read" doc:"The sheet of a workbook."`
	Decimal     string            `yaml:"decimal" enum:". ," default:"~a number with two readings fails" doc:"The decimal mark in integer and decimal columns."`
	Nulls       []string          `yaml:"nulls" doc:"The cells that mean null, such as NULL or the empty string."`
	KeepQuoted  bool              `yaml:"keep_quoted" doc:"Keeps <nulls> from applying to cells in quotes, as <COPY … CSV> means them."`
	Columns     map[string]Column `yaml:"columns" doc:"The types of columns. Any other cell is a string, exactly as written."`
}

// Headerless reports whether the first row is an item.
func (t *Table) Headerless() bool {
	return t.HeaderRow == NoHeader || t.HeaderRow == 0 && t.ColumnNames != nil
}

// A HeaderRow counts from 1. It is 0 if the header is to be found.
type HeaderRow int

// NoHeader is `header_row: none`.
const NoHeader HeaderRow = -1

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *HeaderRow) UnmarshalText(text []byte) error {
	if string(text) == "none" {
		*h = NoHeader
		return nil
	}
	row, err := strconv.Atoi(string(text))
	if err != nil || row < 1 {
		return errors.New("it counts from 1, and is none for a table with no header")
	}
	*h = HeaderRow(row)
	return nil
}

// Form describes the setting in the manual and the schema.
func (*HeaderRow) Form() (notation, schema string) {
	return "whole number, or `none`", `{"type": ["integer", "string"], "minimum": 1, "pattern": "^none$|^[0-9]+$"}`
}

// Escape says what a backslash means in a CSV file.
type Escape string

// The settings of escape.
const (
	// BackslashEscape has the escapes of MySQL, inside and outside quotes.
	BackslashEscape Escape = "backslash"
	// QuotedEscape has \" and \\ inside quotes.
	QuotedEscape Escape = "quoted"
	NoEscape     Escape = "none"
)

// Totals says what becomes of sums and notes below a table. By default they fail.
type Totals string

// The settings of totals.
const (
	SkipTotals Totals = "skip"
	KeepTotals Totals = "keep"
)

// NoQuote is the setting of quote that makes quotation marks ordinary text.
const NoQuote = "none"

// Check refuses settings that make no sense, and turns `delimiter: tab` into the character.
func (t *Table) Check() error {
	if t.Delimiter == "tab" || t.Delimiter == `\t` {
		t.Delimiter = "\t"
	}
	switch {
	case !slices.Contains([]string{"", `"`, "'", NoQuote}, t.Quote):
		return connector.BadSetting("quote", `must be '"', "'" or none`)
	case len(t.Delimiter) > 4 || strings.ContainsAny(t.Delimiter, "\r\n\"'"):
		return connector.BadSetting("delimiter", `must be the character between cells, such as ";" or tab`)
	case !slices.Contains([]Escape{"", BackslashEscape, QuotedEscape, NoEscape}, t.Escape):
		return connector.BadSetting("escape", "must be backslash, quoted or none")
	case t.Escape == BackslashEscape && strings.Contains(t.Delimiter, `\`):
		return connector.BadSetting("delimiter", "cannot hold a backslash under `escape: backslash`")
	case t.ColumnNames != nil && !distinctNames(t.ColumnNames):
		return connector.BadSetting("column_names", "must give each column a name of its own, as in [id, email]")
	case t.KeepQuoted && t.Nulls == nil:
		return connector.BadSetting("keep_quoted", "needs `nulls`, such as [\"\"]")
	case !slices.Contains([]Totals{"", SkipTotals, KeepTotals}, t.Totals):
		return connector.BadSetting("totals", "must be skip or keep")
	case !slices.Contains([]string{"", ".", ","}, t.Decimal):
		return connector.BadSetting("decimal", `must be "." or ",": the mark before a number's fraction`)
	}
	return nil
}

func distinctNames(names []string) bool {
	sorted := slices.Sorted(slices.Values(names))
	return len(names) > 0 && sorted[0] != "" && len(slices.Compact(sorted)) == len(names)
}

// A ColumnType is what the cells of a column become.
type ColumnType string

// The column types.
const (
	StringColumn    ColumnType = "string"
	IntegerColumn   ColumnType = "integer"
	DecimalColumn   ColumnType = "decimal"
	BooleanColumn   ColumnType = "boolean"
	DateColumn      ColumnType = "date"
	TimestampColumn ColumnType = "timestamp"
	JSONColumn      ColumnType = "json"
)

// ColumnTypes lists them all.
var ColumnTypes = []ColumnType{StringColumn, IntegerColumn, DecimalColumn, BooleanColumn, DateColumn, TimestampColumn, JSONColumn}

// A Column is written as its type, or as {date: format} or {timestamp: format}.
type Column struct {
	Type   ColumnType
	Format string
}

// UnmarshalValue reads either form.
func (c *Column) UnmarshalValue(value any) error {
	if name, ok := value.(string); ok && slices.Contains(ColumnTypes, ColumnType(name)) {
		c.Type = ColumnType(name)
		return nil
	}
	formatted, _ := value.(item.Object)
	for name, format := range formatted {
		c.Type = ColumnType(name)
		c.Format, _ = item.Text(format)
	}
	if len(formatted) != 1 || c.Type != DateColumn && c.Type != TimestampColumn {
		return fmt.Errorf(`must be one of %q, or a format such as {date: "%%d.%%m.%%Y"}`, ColumnTypes)
	}
	if err := mapping.CheckDateFormat(c.Format); err != nil {
		return fmt.Errorf("has a format that cannot be used: %w", err)
	}
	return nil
}

// Form describes the setting in the manual and the schema.
func (*Column) Form() (notation, schema string) {
	names := strings.Fields(strings.Trim(fmt.Sprint(ColumnTypes), "[]"))
	const format = `{"type": ["string"], "description": "A strftime format, such as %d.%m.%Y."}`
	return "`" + strings.Join(names, "`, `") + "`, `{date: FORMAT}` or `{timestamp: FORMAT}`",
		`{"anyOf": [{"enum": ["` + strings.Join(names, `", "`) + `"]},
		{"type": ["object"], "properties": {"date": ` + format + `, "timestamp": ` + format + `}, "additionalProperties": false}]}`
}
