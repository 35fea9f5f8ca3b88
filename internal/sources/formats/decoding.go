package formats

import (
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
