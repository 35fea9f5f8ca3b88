package scaffold

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// maxLine is the longest that a table's settings are on one line.
const maxLine = 130

func (e *entry) yaml() string {
	settings := e.settings()
	head := "    " + scalar(e.name) + ":"
	if line := head + " {" + strings.Join(settings, ", ") + "}\n"; len(line) <= maxLine {
		return line
	}
	return head + "\n      " + strings.Join(settings, "\n      ") + "\n"
}

func (e *entry) settings() (settings []string) {
	add := func(when bool, key, value string) {
		if when {
			settings = append(settings, key+": "+value)
		}
	}
	add(e.Query != "", "query", scalar(e.Query))
	add(e.Query == "" && e.From.String() != e.name, "from", scalar(e.From.String()))
	add(e.To.String() != e.name, "to", scalar(e.To.String()))
	add(e.key == nil, "keyless", "true")
	add(e.filled != nil, "filled", list(e.filled))
	if len(e.key) == 1 {
		add(true, "key", scalar(e.key[0]))
	}
	add(len(e.key) > 1, "key", list(e.key))
	add(e.generated, "generated", "true")
	add(e.identity() != "", "identity", scalar(e.identity()))
	add(e.dependsOn != nil, "depends_on", list(sqldb.Map(e.dependsOn, func(parent *entry) string { return parent.name })))
	add(e.checksAfter, "checks", "after")
	add(e.mapping() != "", "map", scalar(e.mapping()))
	var encodings []string
	for _, c := range e.Columns {
		if c.Encoding != "" && written(c) {
			encodings = append(encodings, scalar(c.Name)+": "+string(c.Encoding))
		}
	}
	add(encodings != nil, "bytes", "{"+strings.Join(encodings, ", ")+"}")
	return settings
}

// identity returns "" where the default, which is the fields of `key`, will do.
func (e *entry) identity() string {
	if e.key == nil {
		return ""
	}
	columns := sqldb.Map(e.key, e.filling)
	if e.Key != nil {
		columns = e.Key.Columns()
	}
	// The implied identity takes no document, and no name that looks like a variable.
	unusual := func(c *schema.Column) bool {
		return c.Source.Kind == sqldb.JSON || c.Source.Kind == sqldb.Array || c.HoldsMarks || strings.Contains(c.Name, "${")
	}
	sorted := func(names []string) []string { return slices.Sorted(slices.Values(names)) }
	if slices.Equal(sorted(schema.SourceNames(columns)), sorted(e.key)) && !slices.ContainsFunc(columns, unusual) {
		return ""
	}
	fields := strings.Join(sqldb.Map(schema.SourceNames(columns), field), ", ")
	switch {
	case slices.ContainsFunc(columns, func(c *schema.Column) bool { return c.Source.Kind != sqldb.Integer || c.HoldsMarks }):
		// An identity can be neither empty nor a document.
		return "[" + fields + "] | tojson"
	case len(columns) > 1:
		return "[" + fields + "]"
	}
	return fields
}

// mapping returns "" where a row is written as it is read.
func (e *entry) mapping() string {
	if slices.ContainsFunc(e.Columns, func(c *schema.Column) bool { return written(c) && c.Name != c.Source.Name }) {
		return e.renaming()
	}
	var steps, dropped []string
	for _, c := range e.Columns {
		if !written(c) {
			dropped = append(dropped, field(c.Source.Name))
		} else if filter := e.filters[c]; filter != "" {
			steps = append(steps, field(c.Name)+" |= "+filter)
		}
	}
	if dropped != nil {
		steps = slices.Insert(steps, 0, "del("+strings.Join(dropped, ", ")+")")
	}
	return strings.Join(steps, " | ")
}

func (e *entry) renaming() string {
	var pairs []string
	for _, c := range e.Columns {
		value := field(c.Source.Name)
		if filter := e.filters[c]; filter != "" {
			value = "(" + value + " | " + filter + ")"
		}
		if written(c) {
			pairs = append(pairs, jqName(c.Name)+": "+value)
		}
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	plainText  = regexp.MustCompile(`^\.?[A-Za-z_][\w.-]*$`)
	// keyword matches the words that YAML reads as something other than text.
	keyword = regexp.MustCompile(`(?i)^(null|true|false|\.inf|\.nan)$`)
)

func field(name string) string { return "." + jqName(name) }

func jqName(name string) string {
	if identifier.MatchString(name) {
		return name
	}
	quoted, _ := item.Encode(name) // A catalogue's names are UTF-8.
	// Variables are not filled in jq, so the escape that scalar adds to one would stay.
	return strings.ReplaceAll(string(quoted), "${", `\u0024{`)
}

// scalar writes text so that the definition reads it back as it is.
func scalar(text string) string {
	text = strings.ReplaceAll(text, "${", "$${")
	switch {
	case plainText.MatchString(text) && !keyword.MatchString(text):
		return text
	case strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }):
		return strconv.Quote(text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

func list(texts []string) string { return "[" + strings.Join(sqldb.Map(texts, scalar), ", ") + "]" }
