package mapping

import (
	"strings"

	"github.com/itchyny/gojq"

	"github.com/jetferry/jetferry/internal/mapping/syntax"
)

// Names lists every field name and string that the expression spells out. Given these, Only leaves nothing out.
func (e *Expr) Names() (names []string) {
	for _, index := range syntax.All[*gojq.Index](e.query) {
		names = append(names, index.Name)
	}
	for _, entry := range syntax.All[*gojq.ObjectKeyVal](e.query) {
		names = append(names, strings.TrimPrefix(entry.Key, "$"))
	}
	for _, text := range syntax.All[*gojq.String](e.query) {
		names = append(names, text.Str)
	}
	return names
}
