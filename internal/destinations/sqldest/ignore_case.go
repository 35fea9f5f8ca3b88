package sqldest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// Databases fold letter case in different ways, some by their locale, so `ignore_case` compares text
// here. One query lists the rows that may match, and another reads and locks those that do by their keys.

var errNoKey = &sqldb.Refusal{Message: "the row that matches has no key by which it could be found; fill in its key columns"}

// withoutCase gives a cell without its letter case, or false if it is not text.
func withoutCase(c *sqldb.Column, cell sqldb.Cell) (string, bool) {
	text, isText := cell.(string)
	if !isText || c.Kind != sqldb.Text && c.Kind != sqldb.Any {
		return "", false
	}
	if c.Padded {
		text = strings.TrimRight(text, " ")
	}
	return sqldb.FoldCase(text), true
}

// foldsCase reports whether these fields, which are sorted, are compared without letter case.
// A record that has the key's fields is found by its key, even if `match` names the same.
func (d *destination) foldsCase(fields []string) bool {
	are := func(names []string) bool { return slices.Equal(fields, slices.Sorted(slices.Values(names))) }
	return d.env.IgnoreCase && are(d.env.Match) && !are(d.env.Key)
}

// splitByCase tells the rows that are found by some text without its case from all others.
func (t *tx) splitByCase(rows []*row) (caseless, exact []*row) {
	if !t.d.env.IgnoreCase {
		return nil, rows
	}
	for _, r := range rows {
		if t.d.foldsCase(sqldb.Names(r.by)) && len(r.withoutText().by) < len(r.by) {
			caseless = append(caseless, r)
		} else {
			exact = append(exact, r)
		}
	}
	return caseless, exact
}

// withoutText returns a row that is found by those of the cells that are not text.
func (r *row) withoutText() *row {
	rest := &row{}
	for i, c := range r.by {
		if _, isText := withoutCase(c, r.key[i]); !isText {
			rest.by, rest.key = append(rest.by, c), append(rest.key, r.key[i])
		}
	}
	return rest
}

// signature is the same for cells that match. It leaves out those that only the database can compare.
func signature(columns []*sqldb.Column, cells []sqldb.Cell) string {
	parts := make([]sqldb.Cell, len(cells))
	for i, c := range columns {
		if text, isText := withoutCase(c, cells[i]); isText {
			parts[i] = text
		} else if cells[i] != nil && (c.Kind == sqldb.Integer || c.Kind == sqldb.UUID) {
			parts[i] = c.Dialect.Normal(c, cells[i])
		}
	}
	return sqldb.ExactText(parts)
}

// A candidate is a row of the table whose text matches that of a request.
type candidate struct {
	// row is found by its key, and by the request's cells that are not text.
	*row
	sought *row
}

// fetchIgnoringCase is fetchLocked for rows that are all found by the `match` columns.
func (t *tx) fetchIgnoringCase(ctx context.Context, rows []*row) error {
	if len(rows) == 0 {
		return nil
	}
	var candidates []candidate
	var keyless []*row
	err := t.isolateRead(ctx, []unit{rows}, func(rows []*row) (err error) {
		candidates, keyless, err = t.listCandidates(ctx, rows)
		return err
	})
	if err != nil {
		return err
	}
	refuse(keyless, errNoKey)
	err = t.fetchLocked(ctx, sqldb.Map(candidates, func(c candidate) *row { return c.row }), t.table.Columns, t.traits().UpdateLock)
	for _, c := range candidates {
		r := c.sought
		switch {
		case c.refusal != nil:
			r.refusal = c.refusal
		// The row may have changed before it was locked.
		case c.matches > 0 && signature(r.by, t.table.Pick(c.stored, r.by)) == signature(r.by, r.key):
			r.stored = c.stored
			r.matches++
		}
	}
	return err
}

// listCandidates reads the table at most once. keyless lists the rows that match one with no usable key.
func (t *tx) listCandidates(ctx context.Context, rows []*row) (candidates []candidate, keyless []*row, _ error) {
	by := rows[0].by
	sought := map[string][]*row{}
	for _, r := range rows {
		text := signature(by, r.key)
		sought[text] = append(sought[text], r)
	}
	where, args := t.narrowByASCII(rows)
	query := "SELECT " + sqldb.SelectList("t", slices.Concat(by, t.key)) + " FROM " + t.table.SQL + " t" + where
	err := t.conn.Query(ctx, query, args, func(found []sqldb.Cell) {
		for _, r := range sought[signature(by, found[:len(by)])] {
			key := sqldb.ReadKey(t.key, found[len(by):])
			if key == nil {
				keyless = append(keyless, r)
				continue
			}
			rest := r.withoutText()
			candidates = append(candidates, candidate{&row{by: slices.Concat(t.key, rest.by), key: slices.Concat(key, rest.key)}, r})
		}
	})
	return candidates, keyless, err
}

// narrowByASCII returns a WHERE clause that every match passes, and that an index can serve.
// It takes the first column in which all rows have ASCII text, and is empty if there is none.
func (t *tx) narrowByASCII(rows []*row) (where string, args []sqldb.Cell) {
	for i, c := range rows[0].by {
		var placeholders []string
		args = nil
		for _, r := range rows {
			if text, isText := withoutCase(c, r.key[i]); isText && isASCII(text) {
				args = append(args, text)
				placeholders = append(placeholders, c.Dialect.Placeholder(len(args)))
			}
		}
		if len(args) == len(rows) && t.fitsStatement(len(args), sqldb.ByteSize(args)) {
			return fmt.Sprintf(" WHERE %s IN (%s)", c.Dialect.Caseless(c), strings.Join(placeholders, ", ")), args
		}
	}
	return "", nil
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
