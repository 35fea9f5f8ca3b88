package scaffold

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// The names of the files.
const (
	DefinitionFile  = "jetferry.yaml"
	TablesFile      = "tables.sql"
	ConstraintsFile = "constraints.sql"
)

// files gives no text for a SQL file that would have no statement.
func (b *builder) files(ddl schema.DDL, r Result) []File {
	tables := File{Name: TablesFile}
	notCarried := func(mark string) string { return commented(mark, "Not carried over:", r.NotCarried) }
	if len(ddl.Before) > 0 {
		tables.Text = "-- Runs before the rows are loaded. `jetferry rollback --all` drops what it has created.\n" +
			notCarried("--") + "\n" + statements(ddl.Before, "\n")
	}
	constraints := File{Name: ConstraintsFile}
	if parts := slices.DeleteFunc([]string{statements(ddl.Indexes, ""), statements(ddl.Constraints, "")}, isEmpty); len(parts) > 0 {
		constraints.Text = "-- Runs once the rows are loaded. " + TablesFile + " lists what is not carried over.\n\n" + strings.Join(parts, "\n")
	}

	var out strings.Builder
	fmt.Fprintf(&out, "# yaml-language-server: $schema=jetferry.schema.json\n#\n# Copies %s into %s.\n", b.source.Product, b.destination.Product)
	if b.source.Dialect.Traits().Embedded || b.destination.Dialect.Traits().Embedded {
		out.WriteString("# A relative path in a sqlite: URL starts at this file's folder.\n")
	}
	out.WriteString("database:\n  from: ${SOURCE_URL}\n  to: ${DESTINATION_URL}\n")
	if tables.Text != "" {
		out.WriteString("  before: " + TablesFile + "\n")
	}
	if constraints.Text != "" {
		out.WriteString("  after: " + ConstraintsFile + "\n")
	}
	out.WriteString("  tables:\n")
	for _, e := range b.entries {
		out.WriteString(e.yaml())
	}
	out.WriteString(commented("#", "Warnings:", r.Warnings) + notCarried("#"))
	return []File{{DefinitionFile, out.String()}, tables, constraints}
}

func isEmpty(text string) bool { return text == "" }

func statements(list []string, between string) string {
	if len(list) == 0 {
		return ""
	}
	return strings.Join(list, ";\n"+between) + ";\n"
}

func commented(mark, heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return fmt.Sprintf("\n%[1]s %[2]s\n%[1]s   %[3]s\n", mark, heading, strings.Join(lines, "\n"+mark+"   "))
}

// oneLine keeps a name from ending the comment that holds it.
func oneLine(text string) string {
	isBreak := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), isBreak), " ")
}
