package formats

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/suggest"
)

// maxName is the length past which a name is not normalized, since splitting it costs memory.
const maxName = 1000

// wanted holds the column names that a definition uses.
type wanted struct {
	// required are those that a file must have, and all includes them.
	required, all []string
}

func newWanted(reads, mentions, typed []string) wanted {
	distinct := func(names ...[]string) (list []string) {
		for _, name := range slices.Concat(names...) {
			if !slices.Contains(list, name) {
				list = append(list, name)
			}
		}
		return list
	}
	return wanted{distinct(reads, typed), distinct(reads, typed, mentions)}
}

// trimCell drops the invisible characters around a cell.
func trimCell(cell string) string {
	visible := func(b byte) bool { return b > ' ' && b < utf8.RuneSelf }
	if cell == "" || visible(cell[0]) && visible(cell[len(cell)-1]) {
		return cell
	}
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' })
}

// looseName gives the same text for names that differ only in letter case, or in the separators between words.
func looseName(name string) string {
	if len(name) > maxName {
		return name
	}
	words := strings.FieldsFunc(trimCell(name), func(r rune) bool { return unicode.IsSpace(r) || r == '_' || r == '-' })
	name = strings.Join(words, "_")
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	return norm.NFC.String(cases.Fold().String(name))
}

// sameNames reports whether two headers have the same loose names in the same order.
func sameNames(a, b []string) bool {
	return slices.EqualFunc(a, b, func(a, b string) bool { return looseName(a) == looseName(b) })
}

// nameAt names a column by its position, from 1.
func nameAt(position int) string { return "column_" + strconv.Itoa(position) }

func positionOf(name string) (int, bool) {
	position, err := strconv.Atoi(strings.TrimPrefix(name, "column_"))
	return position, err == nil && position <= maxColumns && name == nameAt(position)
}

// names gives the field of each column: the definition's spelling where it has one, else the header's.
// A column with no name has none.
func (w wanted) names(h header) ([]string, error) {
	names := make([]string, len(h.cells))
	for i, cell := range h.cells {
		names[i] = cell
		if !slices.Contains(w.all, cell) {
			names[i] = trimCell(cell)
		}
	}
	var missing []string
	for _, name := range w.all {
		matching := w.matching(names, name)
		switch {
		case len(matching) == 1:
			names[matching[0]] = name
		case len(matching) > 1:
			return nil, fmt.Errorf("columns %d and %d, %q and %q, could both be the definition's %q; rename one",
				matching[0]+1, matching[1]+1, h.cells[matching[0]], h.cells[matching[1]], name)
		case slices.Contains(w.required, name):
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return nil, h.missingColumns(missing)
	}
	if h.suspectLine > 0 {
		return nil, fmt.Errorf("this looks like the header, but row %d above it looks like more than a title; to leave out all above, set `header_row: %d`; if there is no header, set `column_names`", h.suspectLine, h.line)
	}
	w.numberRepeats(names)
	return names, nil
}

// matching finds the columns of this name. If there are none, it finds those with the same loose name
// that are not wanted under their own.
func (w wanted) matching(columns []string, name string) (found []int) {
	exact, key := slices.Contains(columns, name), looseName(name)
	for i, column := range columns {
		free := column != "" && !slices.Contains(w.all, column)
		if column == name || (!exact && free && looseName(column) == key) {
			found = append(found, i)
		}
	}
	return found
}

// numberRepeats renames repeated names to name_2, name_3 and so on.
func (w wanted) numberRepeats(names []string) {
	taken, last := map[string]bool{}, map[string]int{}
	for _, name := range slices.Concat(names, w.all) {
		taken[name] = true
	}
	for i, name := range names {
		last[name]++
		if last[name] > 1 && name != "" {
			for taken[fmt.Sprintf("%s_%d", name, last[name])] {
				last[name]++
			}
			names[i] = fmt.Sprintf("%s_%d", name, last[name])
			taken[names[i]] = true
		}
	}
}

// A missingColumnError is a header without a column that the definition reads.
type missingColumnError struct{ error }

func (h header) missingColumns(missing []string) error {
	var columns, findings []string
	for _, cell := range h.cells {
		if cell := trimCell(cell); cell != "" {
			columns = append(columns, item.Shorten(cell, 60))
		}
	}
	for _, name := range missing {
		findings = append(findings, fmt.Sprintf("%q (did you mean %q?)", name, suggest.Nearest(name, columns)))
	}
	remedy := "For a column that may be missing, write .name? or .name // default"
	if h.first != nil {
		remedy = "List every column under `column_names`; if the row is split wrongly, set `delimiter`"
	} else if h.matched == 0 {
		remedy = "If the table has no header, set `column_names`, or `header_row: none` to read .column_1 and so on. " +
			"If another row is the header, set `header_row`; if it is split wrongly, set `delimiter`"
	}
	return missingColumnError{fmt.Errorf("the definition reads a column that the file lacks: %s. The columns are %s. %s",
		strings.Join(findings, ", "), item.Shorten(fmt.Sprintf("%q", columns), 600), remedy)}
}
