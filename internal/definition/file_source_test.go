package definition_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/connectors"
)

func TestFileAndCommandSettingsNameTheirRemedy(t *testing.T) {
	for source, want := range map[string]string{
		"file: {path: ''}":                              "name the file",
		"file: {path: a, format: xls}":                  "csv, tsv, xlsx, json, jsonl, xml or parquet",
		"file: {path: a, encoding: ansi}":               "such as utf-8, windows-1252",
		"file: {path: a, delimiter: semicolon}":         `such as ";" or tab`,
		"file: {path: a, quote: '`'}":                   "or none",
		"file: {path: a, header_row: 0}":                "counts from 1",
		"file: {path: a, header_row: false}":            "none for a table with no header",
		"file: {path: a, column_names: [a, a]}":         "a name of its own",
		"file: {path: a, escape: yes}":                  "backslash, quoted or none",
		"file: {path: a, keep_quoted: true}":            "needs `nulls`",
		"file: {path: a, decimal: comma}":               `"." or ","`,
		"file: {path: a, nulls: [NULL]}":                "quote each one",
		"file: {path: a, columns: {n: float}}":          `columns.n must be one of ["string" "integer" "decimal"`,
		"file: {path: a, columns: {n: {decimal: ','}}}": "must be one of",
		"file: {path: a, columns: {n: {date: DD.MM}}}":  `write it like "%d.%m.%Y"`,
		"command: {run: []}":                            "names no program",
	} {
		_, err := connectors.BuiltIn().Parse("jetferry.yaml", []byte("migrations:\n  m:\n    source: {"+source+"}"), os.LookupEnv)
		assert.ErrorContains(t, err, "jetferry.yaml:3: m.source.", source)
		assert.ErrorContains(t, err, want)
	}
}
