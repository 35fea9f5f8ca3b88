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

// Limits on what is held back. More rows, or a larger one, are items.
const (
	maxFooterRows = 50
	maxFooterRow  = 64 << 10
)

// A role is what a row is if no item follows it.
type role uint8

const (
	itemRow role = iota
	sumRow
	noteRow
	// A ruleRow is the dashes under a header, and is dropped.
	ruleRow
)

var footerErrors = map[role]error{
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
	// held are the rows that are the footer unless an item follows.
	held []heldRow
	// line is that of the last row, or 0 directly below a header.
	line int
	// usual sums up how the items start, and latest is how the last row does.
	usual, latest look
}

type heldRow struct {
	connector.Row
	role role
	look look
}

// A look is what may set a note apart from the first cells of the items.
type look struct {
	spaces int
	// marks has a bit for each of noteMarks, and one for an empty row above.
	marks uint8
}

const afterGap = 1

var noteMarks = [256]uint8{'.': 1 << 1, ':': 1 << 2, '(': 1 << 3, '*': 1 << 4, '#': 1 << 5, '[': 1 << 6}

func lookOf(text string) (l look) {
	for _, b := range []byte(text) {
		l.marks |= noteMarks[b]
		if b == ' ' {
			l.spaces++
		}
	}
	return l
}

func (l look) with(other look) look { return look{max(l.spaces, other.spaces), l.marks | other.marks} }

// judge gives the role of the next row, in a table of so many columns. A short row lacks some of them.
func (f *footer) judge(row *record, columns int, short bool) role {
	previous := f.line
	f.line = row.line + row.breaks
	first := slices.IndexFunc(row.cells, filled)
	if first < 0 || f.setting == KeepTotals {
		return itemRow
	}
	label, rest := strings.TrimSpace(row.cells[first]), row.cells[first+1:]
	f.latest = lookOf(label)
	if previous > 0 && row.line > previous+1 {
		f.latest.marks |= afterGap
	}
	alone := !slices.ContainsFunc(rest, filled)
	role := itemRow
	switch {
	case alone && label[0] == '(' && rowCount.MatchString(label):
		role = noteRow
	case previous == 0:
		if columns > 1 && isRule(row.cells) {
			f.line = 0
			return ruleRow
		}
	case !alone && readsLikeSum(label, rest):
		role = sumRow
	case (alone || short) && hasLetter(label) && (len(f.held) > 0 || columns > 1 && f.usual.with(f.latest) != f.usual):
		role = noteRow
	}
	if role != itemRow && (len(f.held) == maxFooterRows || row.size() > maxFooterRow) {
		return itemRow
	}
	return role
}

// add takes the row that was judged last.
func (f *footer) add(row connector.Row, role role) error {
	switch role {
	case ruleRow:
		return nil
	case sumRow, noteRow:
		f.held = append(f.held, heldRow{row, role, f.latest})
		return nil
	}
	for _, held := range f.held {
		f.usual = f.usual.with(held.look)
		if err := f.pass(held.Row); err != nil {
			return err
		}
	}
	f.held, f.usual = nil, f.usual.with(f.latest)
	return f.pass(row)
}

// finish ends a table. Another may follow.
func (f *footer) finish() error {
	held := f.held
	f.held, f.line = nil, 0
	for _, row := range held {
		if f.setting == SkipTotals {
			// An item with only its first cell can look the same, so it does not go in silence.
			if row.role == noteRow && f.emit != nil {
				slog.Warn("`totals: skip` leaves out a row that reads like a note", "at", row.At.String())
			}
			continue
		}
		if err := f.pass(connector.Row{At: row.At, Err: footerErrors[row.role]}); err != nil {
			return err
		}
	}
	return nil
}

func (f *footer) pass(row connector.Row) error {
	if f.emit == nil {
		return nil
	}
	return f.emit(row)
}

func hasLetter(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }

// readsLikeSum is true of a label such as Total with only numbers after it.
func readsLikeSum(label string, rest []string) bool {
	label = strings.TrimSuffix(label, ":")
	return slices.ContainsFunc(sumLabels, func(known string) bool { return len(known) == len(label) && strings.EqualFold(known, label) }) &&
		!slices.ContainsFunc(rest, hasLetter)
}

func isRule(cells []string) bool {
	other := func(cell string) bool { return !filled(cell) || strings.Trim(cell, "- ") != "" }
	return !slices.ContainsFunc(cells, other) && slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "--") })
}
