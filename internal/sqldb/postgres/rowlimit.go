package postgres

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// maxWireRow allows for bytes, whose hex is 1.5 times as long as the item's base64.
const maxWireRow = item.MaxSize * 3 / 2

// A rowLimiter reads PostgreSQL's messages, and puts TooLong in place of the cells that take a row past its limit.
// The driver would hold a whole row in memory, which may have a gigabyte.
type rowLimiter struct {
	in    *bufio.Reader
	limit int
	// left counts the bytes of the current message that are still to be passed on.
	left int
	// shortened is the current message, if it had to be rewritten.
	shortened bytes.Buffer
}

func newRowLimiter(r io.Reader, limit int) *rowLimiter {
	return &rowLimiter{in: bufio.NewReaderSize(r, 32<<10), limit: limit}
}

// A message is a letter, a length that counts itself, and a body.
const (
	headerSize = 5
	dataRow    = 'D'
)

func (l *rowLimiter) Read(p []byte) (int, error) {
	if l.left == 0 && l.shortened.Len() == 0 {
		header, err := l.in.Peek(headerSize)
		if err != nil {
			return 0, err
		}
		size := 1 + int(binary.BigEndian.Uint32(header[1:]))
		if header[0] != dataRow || size <= l.limit {
			l.left = size
		} else if err := l.shorten(); err != nil {
			// The place in the stream is lost, so the driver must not take this for a timeout and read on.
			return 0, fmt.Errorf("read a long row: %v", err) //nolint:errorlint // See above.
		}
	}
	if l.left == 0 {
		n, err := l.shortened.Read(p)
		if l.shortened.Len() == 0 {
			l.shortened = bytes.Buffer{}
		}
		return n, err
	}
	n, err := l.in.Read(p[:min(len(p), l.left)])
	l.left -= n
	return n, err
}

// shorten reads a row, which is a count of cells, and then each cell's length and bytes. It keeps the short cells, which may name the item.
func (l *rowLimiter) shorten() error {
	var row bytes.Buffer
	if _, err := io.CopyN(&row, l.in, headerSize+2); err != nil {
		return err
	}
	count := int(binary.BigEndian.Uint16(row.Bytes()[headerSize:]))
	for range count {
		var length uint32
		err := binary.Read(l.in, binary.BigEndian, &length)
		if err != nil {
			return err
		}
		switch {
		case length == math.MaxUint32: // NULL
			row.Write(binary.BigEndian.AppendUint32(nil, length))
		case int(length) <= l.limit/count/8:
			row.Write(binary.BigEndian.AppendUint32(nil, length))
			_, err = io.CopyN(&row, l.in, int64(length))
		default:
			row.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(sqldb.TooLong))), sqldb.TooLong...))
			_, err = l.in.Discard(int(length))
		}
		if err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(row.Bytes()[1:], uint32(row.Len()-1))
	l.shortened = row
	return nil
}
