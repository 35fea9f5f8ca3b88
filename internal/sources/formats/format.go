package formats

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/mapping"
	"github.com/jetferry/jetferry/internal/sources/formats/xmlfile"
)

// Decoding says how bytes become rows.
type Decoding struct {
	Format   FileFormat       `yaml:"format" enum:"csv tsv xlsx json jsonl xml parquet" default:"~from the Content-Type or the name" doc:"How the rows are written."`
	Member   string           `yaml:"member" default:"~its only data file" doc:"The file to read inside a zip, or a glob for several."`
	Encoding charset.Encoding `yaml:"encoding" default:"~UTF-8, or UTF-16 after a BOM" doc:"The encoding of a text file, such as windows-1252 or shift_jis."`
	Items    *mapping.Expr    `yaml:"items" default:"~<.>" doc:"Gives the array of rows in a JSON document."`
	XMLSettings
	Table
}

// XMLSettings has a name of its own, so that it can be embedded beside other settings.
type XMLSettings = xmlfile.Settings

// Implied gives the format that the settings ask for, if they do.
func (d *Decoding) Implied() FileFormat {
	switch {
	case d.Format != "":
		return d.Format
	case d.Items != nil:
		return JSON
	case d.Element != "":
		return XML
	}
	return ""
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
	XML       FileFormat = "xml"
	Parquet   FileFormat = "parquet"
)

var extensions = map[string]FileFormat{
	".csv": CSV, ".txt": CSV, ".tsv": TSV, ".tab": TSV,
	".xlsx": XLSX, ".xlsm": XLSX,
	".json": JSON, ".jsonl": JSONLines, ".ndjson": JSONLines,
	".xml": XML, ".wxr": XML, ".rss": XML, ".atom": XML,
	".parquet": Parquet,
}

// ByName gives the format of a file name's extension, or "".
func ByName(name string) FileFormat {
	return extensions[path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))]
}

func (d *Decoder) formatOf(f File) (FileFormat, error) {
	name, format := f.Name, cmp.Or(d.Format, f.Format, ByName(f.Name), d.Implied())
	if format == "" {
		return "", fmt.Errorf("%s: the name tells no format; set `format` to csv, tsv, xlsx, json, jsonl, xml or parquet, or save the file as one of these", name)
	}
	// Refuse a setting for another format, since ignoring it would change what values mean.
	table := format == CSV || format == TSV || format == XLSX
	switch {
	case format != XML && (d.Element != "" || d.Lists != nil || d.Objects != nil):
		return "", fmt.Errorf("%s: `element`, `lists` and `objects` are for XML, and this is %s; if it is XML, set `format: xml`", name, format)
	case d.Items != nil && format == XML:
		return "", fmt.Errorf("%s: `items` is for a JSON document, and this is XML; set `element` to the name of the element that is a row", name)
	case d.Items != nil && format != JSON:
		return "", fmt.Errorf("%s: `items` is for a JSON document, and this is %s; to reshape rows, use `each`", name, format)
	case !table && (d.Columns != nil || d.Nulls != nil || d.Decimal != ""):
		return "", fmt.Errorf("%s: `columns`, `nulls` and `decimal` are for tables, and this is %s; convert values in `map`", name, format)
	}
	return format, nil
}
