package definition

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/jetferry/jetferry/internal/mapping"
)

// FileSource reads items from files.
type FileSource struct {
	Path      string            `yaml:"path" required:"the file to read" doc:"A file, a pipe, a glob or an <s3://> address. Files may be gzipped."`
	Format    FileFormat        `yaml:"format" enum:"csv tsv xlsx json jsonl" default:"~from the file's name" doc:"How the file holds its rows."`
	Encoding  Encoding          `yaml:"encoding" default:"~UTF-8, or UTF-16 after a BOM" doc:"The encoding of a text file, such as windows-1252 or shift_jis."`
	Items     *mapping.Expr     `yaml:"items" default:"." doc:"Gives the array of rows in a JSON file."`
	Delimiter string            `yaml:"delimiter" default:"~the one that fits the header" doc:"The character between the cells of a CSV file, or <tab>."`
	Quote     string            `yaml:"quote" enum:"\" ' none" default:"~the double quote" doc:"The mark around cells in a CSV file, or <none>."`
	PadRows   bool              `yaml:"pad_rows" doc:"Lets the rows of a CSV file leave out their last cells."`
	HeaderRow *int              `yaml:"header_row" default:"~the first with every column that is read" doc:"The row that names the columns, counted from 1."`
	Totals    Totals            `yaml:"totals" enum:"skip keep" default:"~that row fails" doc:"What becomes of a last row that reads like a sum of the others."`
	Sheet     string            `yaml:"sheet" default:"~the first visible one with the columns that are read" doc:"The sheet of a workbook."`
	Decimal   string            `yaml:"decimal" enum:". ," default:"~a number with two readings fails" doc:"The decimal mark in integer and decimal columns."`
	Nulls     Nulls             `yaml:"nulls" doc:"The cells that mean null, such as NULL or the empty string."`
	Columns   map[string]Column `yaml:"columns" doc:"The types of columns. Any other cell is a string, exactly as written."`
}

// Totals says what becomes of a last row that reads like a sum of the others. By default it fails.
type Totals string

// The settings of totals.
const (
	SkipTotals Totals = "skip"
	KeepTotals Totals = "keep"
)

// NoQuote is the setting of quote that makes quotation marks ordinary text.
const NoQuote = "none"

func (f *FileSource) check() error {
	if f.Delimiter == "tab" || f.Delimiter == `\t` {
		f.Delimiter = "\t"
	}
	switch {
	case f.Path == "":
		return badKey("path", "is empty; name the file to read")
	case !slices.Contains([]string{"", `"`, "'", NoQuote}, f.Quote):
		return badKey("quote", `must be '"', "'" or none`)
	case len(f.Delimiter) > 4 || strings.ContainsAny(f.Delimiter, "\r\n\"'"):
		return badKey("delimiter", `must be the character between cells, such as ";" or tab`)
	case f.HeaderRow != nil && *f.HeaderRow == 0:
		return badKey("header_row", "counts from 1; a file must have a header that names its columns")
	case !slices.Contains([]Totals{"", SkipTotals, KeepTotals}, f.Totals):
		return badKey("totals", "must be skip or keep")
	case !slices.Contains([]string{"", ".", ","}, f.Decimal):
		return badKey("decimal", `must be "." or ",": the mark before a number's fraction`)
	}
	return nil
}

// FileFormat says how a file holds its rows.
type FileFormat string

// The formats.
const (
	CSV       FileFormat = "csv"
	TSV       FileFormat = "tsv"
	XLSX      FileFormat = "xlsx"
	JSON      FileFormat = "json"
	JSONLines FileFormat = "jsonl"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (f *FileFormat) UnmarshalText(text []byte) error {
	if *f = FileFormat(text); !slices.Contains([]FileFormat{CSV, TSV, XLSX, JSON, JSONLines}, *f) {
		return errors.New("it must be csv, tsv, xlsx, json or jsonl")
	}
	return nil
}

// An Encoding turns a file's bytes into UTF-8. The zero Encoding leaves them as they are.
type Encoding struct{ charset encoding.Encoding }

// UnmarshalText implements encoding.TextUnmarshaler.
func (e *Encoding) UnmarshalText(text []byte) (err error) {
	name := strings.Replace(strings.ToLower(string(text)), "latin-", "latin", 1)
	if e.charset, err = htmlindex.Get(name); err != nil {
		e.charset, _ = ianaindex.IANA.Encoding(name)
	}
	switch e.charset {
	case nil, encoding.Replacement:
		return errors.New("it must be the name of an encoding, such as utf-8, windows-1252, utf-16le or shift_jis")
	case unicode.UTF8:
		// Its decoder would replace what is invalid, and so hide it.
		e.charset = nil
	}
	return nil
}

// NewDecoder gives a decoder for one file.
func (e Encoding) NewDecoder() *encoding.Decoder { return cmp.Or(e.charset, encoding.Nop).NewDecoder() }

// Nulls are the cells that mean null.
type Nulls []string

func (list *Nulls) decodeNode(d *decoder, n *node, path string) error {
	if slices.ContainsFunc(n.items, func(element *node) bool { return element.kind == nullNode }) {
		return errorAt(n.line, `%s has an entry that YAML itself reads as null; quote each one, as in ["", "NULL"]`, path)
	}
	return d.decode(n, (*[]string)(list), path)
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

func (c *Column) decodeNode(_ *decoder, n *node, path string) error {
	c.Type = ColumnType(n.text)
	if len(n.pairs) == 1 {
		c.Type, c.Format = ColumnType(n.pairs[0].key), n.pairs[0].value.text
	}
	switch {
	case n.kind == scalarNode && slices.Contains(ColumnTypes, c.Type):
		return nil
	case n.kind != mapNode || c.Type != DateColumn && c.Type != TimestampColumn:
		return errorAt(n.line, `%s must be one of %q, or a format such as {date: "%%d.%%m.%%Y"}`, path, ColumnTypes)
	}
	if err := mapping.CheckDateFormat(c.Format); err != nil {
		return errorAt(n.line, "%s: %v", path, err)
	}
	return nil
}
