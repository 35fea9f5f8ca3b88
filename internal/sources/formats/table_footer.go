package formats

import (
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/jetferry/jetferry/connector"
)

// Limits on the rows that are kept back as a possible footer. A row past them is an item.
const (
	maxFooterRows = 50
	maxFooterRow  = 64 << 10
)

// A rowKind is what a row seems to be. A sum or a note is still an item if an item follows it.
type rowKind uint8

const (
	itemRow rowKind = iota
	sumRow
	noteRow
	// A ruleRow is the dashes under a header, and is dropped.
	ruleRow
)

var footerErrors = map[rowKind]error{
	sumRow:  errors.New("the last row reads like a sum of the others; set `totals: skip` to leave it out, or `totals: keep` if it is an item"),
	noteRow: errors.New("this row reads like a note below the table; set `totals: skip` to leave it out, or `totals: keep` if it is an item"),
}

var (
	sumLabels = []string{"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal"}
	// rowCount is what sqlcmd and psql print below a result.
	rowCount = regexp.MustCompile(`^\(\d+ rows?(\(s\))?( affected)?\)$`)
)

// A footer keeps the sums and notes under a report from becoming items.
type footer struct {
	setting Totals
	// emit is nil if the table is only checked.
	emit func(connector.Row) error
	// pending holds the rows that are the footer, unless an item follows.
	pending []pendingRow
	// line is that of the last row, or 0 directly below a header.
	line int
	// usual combines the features of all items so far, and latest has those of the last row.
	usual, latest textFeatures
}

type pendingRow struct {
	connector.Row
	kind     rowKind
	features textFeatures
}

// textFeatures describe the first filled cell of a row. A note has some that no item has.
type textFeatures struct {
	spaces int
	// flags has a bit for each of notePunctuation, and afterGap for an empty row above.
	flags uint8
}

const afterGap = 1

var notePunctuation = [256]uint8{'.': 1 << 1, ':': 1 << 2, '(': 1 << 3, '*': 1 << 4, '#': 1 << 5, '[': 1 << 6}

func featuresOf(text string) (t textFeatures) {
	for _, b := range []byte(text) {
		t.flags |= notePunctuation[b]
		if b == ' ' {
			t.spaces++
		}
	}
	return t
}

func (t textFeatures) with(other textFeatures) textFeatures {
	return textFeatures{max(t.spaces, other.spaces), t.flags | other.flags}
}

// classify gives the kind of the next row, in a table of this many columns. A short row lacks some of them.
func (f *footer) classify(row *record, columns int, short bool) rowKind {
	previous := f.line
	f.line = row.line + row.breaks
	first := slices.IndexFunc(row.cells, filled)
	if first < 0 || f.setting == KeepTotals {
		return itemRow
	}
	label, rest := strings.TrimSpace(row.cells[first]), row.cells[first+1:]
	f.latest = featuresOf(label)
	if previous > 0 && row.line > previous+1 {
		f.latest.flags |= afterGap
	}
	alone := !slices.ContainsFunc(rest, filled)
	unusual := columns > 1 && f.usual.with(f.latest) != f.usual
	kind := itemRow
	switch {
	case alone && label[0] == '(' && rowCount.MatchString(label):
		kind = noteRow
	case previous == 0:
		if columns > 1 && isRule(row.cells) {
			f.line = 0
			return ruleRow
		}
	case !alone && readsLikeSum(label, rest):
		kind = sumRow
	case (alone || short) && hasLetter(label) && (len(f.pending) > 0 || unusual):
		kind = noteRow
	}
	if kind != itemRow && (len(f.pending) == maxFooterRows || row.size() > maxFooterRow) {
		return itemRow
	}
	return kind
}

// add takes the row that was classified last.
func (f *footer) add(row connector.Row, kind rowKind) error {
	switch kind {
	case ruleRow:
		return nil
	case sumRow, noteRow:
		f.pending = append(f.pending, pendingRow{row, kind, f.latest})
		return nil
	}
	for _, earlier := range f.pending {
		f.usual = f.usual.with(earlier.features)
		if err := f.send(earlier.Row); err != nil {
			return err
		}
	}
	f.pending, f.usual = nil, f.usual.with(f.latest)
	return f.send(row)
}

// finish ends a table. Another may follow.
func (f *footer) finish() error {
	pending := f.pending
	f.pending, f.line = nil, 0
	for _, row := range pending {
		if f.setting == SkipTotals {
			// An item with only its first cell filled can look the same, so warn about it.
			if row.kind == noteRow && f.emit != nil {
				slog.Warn("`totals: skip` leaves out a row that reads like a note", "at", row.At.String())
			}
			continue
		}
		if err := f.send(connector.Row{At: row.At, Err: footerErrors[row.kind]}); err != nil {
			return err
		}
	}
	return nil
}

func (f *footer) send(row connector.Row) error {
	if f.emit == nil {
		return nil
	}
	return f.emit(row)
}

func hasLetter(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }

// readsLikeSum reports whether a label such as Total has only numbers after it.
func readsLikeSum(label string, rest []string) bool {
	label = strings.TrimSuffix(label, ":")
	return slices.ContainsFunc(sumLabels, func(known string) bool { return len(known) == len(label) && strings.EqualFold(known, label) }) &&
		!slices.ContainsFunc(rest, hasLetter)
}

// isRule reports whether a row is only dashes.
func isRule(cells []string) bool {
	other := func(cell string) bool { return !filled(cell) || strings.Trim(cell, "- ") != "" }
	return !slices.ContainsFunc(cells, other) && slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "--") })
}
