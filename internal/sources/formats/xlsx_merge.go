package formats

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// An area is a range of cells such as A2:B5. Its rows count from 1, and its columns from 0.
type area struct{ top, bottom, left, right int }

func parseRange(text string) (a area, ok bool) {
	from, to, ok := strings.Cut(text, ":")
	if !ok {
		to = from
	}
	rowOf := func(reference string) int {
		row, _ := strconv.Atoi(strings.TrimLeft(reference, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		return row
	}
	a = area{rowOf(from), rowOf(to), columnOf(from, -1), columnOf(to, -1)}
	return a, 0 < a.top && a.top <= a.bottom && 0 <= a.left && a.left <= a.right && a.right < maxColumns
}

// A merge is an area that shows the value of its first cell, whatever the others hold.
type merge struct {
	area
	text   string
	detail detail
}

// merges follows the merged ranges of a sheet from row to row.
type merges struct {
	// waiting has the ranges that start below, sorted by their top row. active has those that cross the last row, at line.
	waiting []area
	active  []merge
	line    int
	// listed counts the ranges that mergesOf found before the rows were read, and parsed those that the XML parser met after them.
	listed, parsed int
	// searched is false for a sheet that is opened only to find its header.
	searched bool
}

var mergeListStart = regexp.MustCompile(`<([\w.-]+:)?mergeCells[\s>]`)

// mergesOf finds the merged ranges, which a sheet lists after its rows.
func (b *workbook) mergesOf(s sheet) (m merges, _ error) {
	r, err := b.openPart(s.part, anySize)
	if err != nil {
		return m, err
	}
	defer r.Close()
	m.searched = true
	in := bufio.NewReaderSize(r, bufferSize)
	if found, err := skipToMergeList(in); !found {
		return m, err
	}
	p := newPart(io.NopCloser(in))
	if _, err := p.nextElement(); err != nil {
		return m, err
	}
	err = p.children(func(element xml.StartElement) error {
		a, ok := parseRange(attribute(element, "ref"))
		switch {
		case !ok:
			return fmt.Errorf("%s is no range of cells", item.Preview(attribute(element, "ref")))
		case len(m.waiting) == maxMerges:
			return limitError("the sheet has more merged ranges than the limit of 1 million")
		}
		m.waiting = append(m.waiting, a)
		return p.skip()
	})
	slices.SortFunc(m.waiting, func(a, b area) int { return cmp.Compare(a.top, b.top) })
	m.listed = len(m.waiting)
	return m, err
}

// skipToMergeList searches the bytes, which takes a fraction of the time that parsing the rows would.
func skipToMergeList(in *bufio.Reader) (found bool, _ error) {
	const overlap = 256
	for {
		window, err := in.Peek(in.Size())
		if err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		if bytes.Contains(window, []byte("mergeCells")) {
			if at := mergeListStart.FindIndex(window); at != nil {
				_, err = in.Discard(at[0])
				return err == nil, err
			}
		}
		if err != nil {
			return false, nil //nolint:nilerr // The sheet has ended.
		}
		_, _ = in.Discard(len(window) - overlap)
	}
}

func (m *merges) activate(next merge) error {
	// Without overlap, a column has at most one merged range and one array formula.
	if len(m.active) == 2*maxColumns {
		return errors.New("its merged ranges overlap")
	}
	m.active = append(m.active, next)
	return nil
}

// apply gives the first column of each range its value, and empties the others.
func (m *merges) apply(row *record) error {
	if m.listed > 0 && row.line <= m.line {
		return fmt.Errorf("row %d is out of order", row.line)
	}
	m.line = row.line
	m.active = slices.DeleteFunc(m.active, func(old merge) bool { return old.bottom < row.line })
	for ; len(m.waiting) > 0 && m.waiting[0].top <= row.line; m.waiting = m.waiting[1:] {
		if m.waiting[0].bottom < row.line {
			continue
		}
		if err := m.activate(merge{area: m.waiting[0]}); err != nil {
			return err
		}
	}
	if len(m.active) == 0 {
		return nil
	}
	size := 0
	for i := range m.active {
		a := &m.active[i]
		if a.top == row.line {
			a.text, a.detail = row.at(a.left)
		}
		size += len(a.text)
	}
	if size > item.MaxSize {
		return rowTooLarge(row.line)
	}
	for _, a := range m.active {
		for column := a.left; column <= a.right && column < len(row.cells); column++ {
			row.set(column, "", detail{})
		}
	}
	// A row with no value of its own is only the lower part of the row above, and stays empty.
	ownValue := func(a merge) bool { return (a.top == row.line || a.detail.kind == unsavedCell) && filled(a.text) }
	if !slices.ContainsFunc(row.cells, filled) && !slices.ContainsFunc(m.active, ownValue) {
		return nil
	}
	for _, a := range m.active {
		row.set(a.left, a.text, a.detail)
	}
	row.merges = m.active
	return nil
}

// fillMerged gives every named column under a merged range its value.
func (t *table) fillMerged(row *record) {
	for _, m := range row.merges {
		if m.top <= t.header.line && t.header.first == nil {
			// This is the lower part of a merged header cell, not a value.
			row.set(m.left, "", detail{})
			continue
		}
		for column := m.left + 1; column <= m.right && column < len(t.columns); column++ {
			if !t.columns[column].unnamed {
				row.set(column, m.text, m.detail)
			}
		}
	}
	if row.size() > item.MaxSize {
		row.cells, row.err = nil, fmt.Errorf("the row is %w", item.ErrTooLarge)
	}
}
