package template

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Query is SQL, cut at its placeholders.
type Query struct {
	// texts has one entry more than fields.
	texts, fields []string
}

// A QuerySyntax has regular expressions for the parts of SQL in which a brace is not a placeholder.
type QuerySyntax struct {
	// Strings matches a string literal, or the opening tag of one in dollar quotes.
	Strings string
	// Ignored matches a comment or a quoted identifier.
	Ignored string
}

// StandardSQL takes a backslash for an escape only in E'…'.
var StandardSQL = QuerySyntax{
	Strings: `\b[eE]'(?s:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\B\$(?:[\pL_]\w*)?\$`,
	Ignored: `"(?:[^"]|"")*"|` + "`[^`]*`" + `|--.*|(?s:/\*.*?\*/)`,
}

// ParseQuery finds the placeholders of SQL whose names are wanted. One that is a whole quoted
// string, as in '{since}', counts too. One in a comment does not.
func ParseQuery(sql string, syntax QuerySyntax, wanted func(field string) bool) (Query, error) {
	token := regexp.MustCompile("(" + syntax.Ignored + ")|" + syntax.Strings + `|\{[^{}'"]*\}`)
	var q Query
	kept := 0
	for at := 0; ; {
		found := token.FindStringSubmatchIndex(sql[at:])
		if found == nil {
			q.texts = append(q.texts, sql[kept:])
			return q, nil
		}
		start := at + found[0]
		at += found[1]
		text := sql[start:at]
		if text[0] == '$' {
			if end := strings.Index(sql[at:], text); end >= 0 {
				at += end + len(text)
			}
			text = sql[start:at]
		}
		if ignored := found[2] >= 0; ignored {
			continue
		}
		for _, m := range placeholder.FindAllStringSubmatch(text, -1) {
			// Digits alone are a regular expression's count, or an array.
			if !wanted(m[2]) || strings.Trim(m[2], "0123456789") == "" {
				continue
			}
			if text != m[0] && text != "'"+m[0]+"'" {
				return Query{}, fmt.Errorf("has %s inside a string, where no value can be bound; take it out of the quotes, as in concat('a', %[1]s)", m[0])
			}
			q.texts, q.fields, kept = append(q.texts, sql[kept:start]), append(q.fields, m[2]), at
		}
	}
}

// Fields lists the query's placeholders, once each.
func (q Query) Fields() []string { return slices.Compact(slices.Sorted(slices.Values(q.fields))) }

// Bind gives the SQL with what marks gives, such as "?, ?", in place of each placeholder in turn.
func (q Query) Bind(marks func(field string) string) string {
	var out strings.Builder
	for i, text := range q.texts {
		out.WriteString(text)
		if i < len(q.fields) {
			out.WriteString(marks(q.fields[i]))
		}
	}
	return out.String()
}
