package sqldb

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
)

// A Cell is a value as a driver takes or returns it; nil is NULL. A Conn returns every value as a string,
// except that under Traits.DynamicTypes it may also be []byte, int64 or float64.
type Cell = any

// TooLong is the cell that a source gets in place of one that no item could hold. It is random, so that no real cell equals it.
var TooLong = "too long " + rand.Text()

// CellText returns a cell as text, with "" for NULL.
func CellText(cell Cell) string {
	switch cell := cell.(type) {
	case nil:
		return ""
	case string:
		return cell
	case []byte:
		return string(cell)
	case int64:
		return strconv.FormatInt(cell, 10)
	default:
		return fmt.Sprint(cell)
	}
}

// TextCell returns text as a cell. If the value that it came from is that text already, this spares an allocation.
func TextCell(text string, from any) Cell {
	if same, ok := from.(string); ok && same == text {
		return from
	}
	return text
}

// ExactText returns a text that is the same only for identical cells. It is stored in tracking, so it must never change.
func ExactText(cells []Cell) string {
	var out strings.Builder
	out.Grow(24 * len(cells))
	for _, cell := range cells {
		text, isText := cell.(string)
		if !isText {
			text = fmt.Sprintf("%T %[1]v", cell)
			out.WriteByte('#')
		}
		out.WriteString(strconv.Itoa(len(text)))
		out.WriteByte(':')
		out.WriteString(text)
	}
	return out.String()
}

// A TextRow is a row of a result as text, with "" for NULL.
type TextRow []string

// Bool reads the cell at i as true or false.
func (r TextRow) Bool(i int) bool { return r[i] == "t" || r[i] == "1" }

// Int reads the cell at i as an integer, with 0 for NULL.
func (r TextRow) Int(i int) int { return atoi(r[i]) }

func atoi(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// QueryText returns the whole result of a small query.
func QueryText(ctx context.Context, conn Conn, statement string, args ...Cell) (rows []TextRow, err error) {
	err = conn.Query(ctx, statement, args, func(row []Cell) { rows = append(rows, Map(row, CellText)) })
	return rows, err
}

// ColumnAt returns the cell at i of each row.
func ColumnAt[Row ~[]T, T any](rows []Row, i int) []T {
	return Map(rows, func(row Row) T { return row[i] })
}

// QueryInt runs a query for one number, and cuts off its fraction. NULL gives 0, and a number out of range the nearest.
func QueryInt(ctx context.Context, conn Conn, query string, args ...Cell) (int64, error) {
	found, err := QueryText(ctx, conn, query, args...)
	if err != nil {
		return 0, err
	}
	whole, _, _ := strings.Cut(found[0][0], ".")
	n, _ := strconv.ParseInt(whole, 10, 64) // Even with an error, n is as promised above.
	return n, nil
}

// A Catalog runs a series of small queries. After an error it runs no more and returns no rows, so the caller checks Err once.
type Catalog struct {
	ctx  context.Context
	conn Conn
	Err  error
}

// NewCatalog returns a Catalog that queries a connection.
func NewCatalog(ctx context.Context, conn Conn) *Catalog { return &Catalog{ctx: ctx, conn: conn} }

// Rows returns the result of a query.
func (c *Catalog) Rows(statement string, args ...Cell) (rows []TextRow) {
	if c.Err == nil {
		rows, c.Err = QueryText(c.ctx, c.conn, statement, args...)
	}
	if c.Err != nil {
		return nil
	}
	return rows
}
