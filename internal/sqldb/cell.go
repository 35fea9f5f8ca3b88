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
	default:
		return fmt.Sprint(cell)
	}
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
func QueryText(ctx context.Context, conn Session, statement string, args ...Cell) (rows []TextRow, err error) {
	err = conn.Query(ctx, statement, args, func(row []Cell) {
		texts := make(TextRow, len(row))
		for i, cell := range row {
			texts[i] = CellText(cell)
		}
		rows = append(rows, texts)
	})
	return rows, err
}

// TextColumn returns the cell at i of each row.
func TextColumn(rows []TextRow, i int) (texts []string) {
	for _, row := range rows {
		texts = append(texts, row[i])
	}
	return texts
}

// QueryInt runs a query for one number, and cuts off its fraction. NULL gives 0, and a number out of range the nearest.
func QueryInt(ctx context.Context, conn Session, query string, args ...Cell) (int64, error) {
	found, err := QueryText(ctx, conn, query, args...)
	if err != nil {
		return 0, err
	}
	whole, _, _ := strings.Cut(found[0][0], ".")
	n, _ := strconv.ParseInt(whole, 10, 64) // Even with an error, n is as promised above.
	return n, nil
}
