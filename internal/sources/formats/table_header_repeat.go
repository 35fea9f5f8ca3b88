package formats

import (
	"fmt"
)

// knownNames holds the names of a header, to detect quickly a row that repeats it.
type knownNames struct {
	// names holds the loose form of each name.
	names map[string]bool
	// lengths is a filter that rules out nearly every cell cheaply. For each first byte, it has a bit for each length of a name.
	lengths [256]uint64
}

func newKnownNames(cells []string) knownNames {
	k := knownNames{names: map[string]bool{}}
	for _, cell := range cells {
		if cell := trimCell(cell); cell != "" {
			initial, length := filterKey(cell)
			k.names[looseName(cell)] = true
			k.lengths[initial] |= length
		}
	}
	return k
}

// filterKey gives the first byte of a text, in lower case, and the bit for its length.
func filterKey(text string) (initial byte, length uint64) {
	return text[0] | 0x20, 1 << (len(text) % 64)
}

// match reports whether the cells have most of the names, which must be two or more, and whether they have all.
func (k *knownNames) match(cells []string) (most, all bool) {
	needed, alike := max(2, len(k.names)/2+1), 0
	for i, cell := range cells {
		if alike+len(cells)-i < needed {
			return false, false
		}
		if cell := trimCell(cell); cell != "" {
			if initial, length := filterKey(cell); k.lengths[initial]&length != 0 {
				alike++
			}
		}
	}
	if alike < needed {
		return false, false
	}
	found := map[string]bool{}
	for _, cell := range cells {
		if name := looseName(cell); k.names[name] {
			found[name] = true
		}
	}
	return len(found) >= needed, len(found) == len(k.names)
}

// followHeader takes a row that repeats the header, as where exports were concatenated or paginated,
// and reports whether it was one. The rows below it are then read by its names.
func (t *table) followHeader(row *record) (bool, error) {
	most, all := t.known.match(row.cells)
	if !most || (!all && t.HeaderRow != 0) {
		return false, nil
	}
	same := sameNames(row.cells, t.header.cells)
	if !all {
		setting := "none"
		if !t.Headerless() {
			setting = fmt.Sprint(t.header.line)
		}
		return true, fmt.Errorf("%s:%d: this row looks like a header with other columns; split the file here or, if it is an item, set `header_row: %s`", t.name, row.line, setting)
	}
	if !same && t.ColumnNames != nil && t.HeaderRow > 0 {
		return true, fmt.Errorf("%s:%d: this row is the header in another order, which `column_names` does not fit; split the file here", t.name, row.line)
	}
	if err := t.footer.finish(); err != nil || same {
		return true, err
	}
	return true, t.setHeader(t.wanted.asHeader(row))
}
