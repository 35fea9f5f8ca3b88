package sources

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
)

// A Buffer keeps this much in memory.
const (
	bufferedRows  = 256
	bufferedBytes = 4 << 20
)

// A Buffer keeps rows back, on disk once they are many, until it is known that they may go out.
// It leaves out the ends of pages. Its zero value is empty, and it must be closed.
type Buffer struct {
	rows  []connector.Row
	bytes int

	file    spool.File
	out     *bufio.Writer
	encoder *gob.Encoder
	spooled int
}

type spooledRow struct {
	JSON                 []byte
	Types                item.Types
	At                   connector.Position
	Err                  string
	Failure, JoinFailure *item.Failure
}

// Add keeps a row.
func (b *Buffer) Add(row connector.Row) (err error) {
	if row.PageEnd {
		return nil
	}
	if len(b.rows) < bufferedRows && b.bytes < bufferedBytes {
		b.rows, b.bytes = append(b.rows, row), b.bytes+row.Size()
		return nil
	}
	if b.encoder == nil {
		b.file, err = spool.New()
		if err != nil {
			return err
		}
		b.out = bufio.NewWriterSize(b.file, 64<<10)
		b.encoder = gob.NewEncoder(b.out)
	}
	spooled := spooledRow{JSON: row.Raw, Types: row.Types, At: row.At, JoinFailure: row.JoinFailure}
	if row.Raw == nil && (row.Value != nil || row.Err == nil) {
		spooled.JSON, err = item.Encode(row.Value)
		if row.Err == nil {
			row.Err = err
		}
	}
	spooled.Failure, _ = errors.AsType[*item.Failure](row.Err)
	if row.Err != nil {
		spooled.Err = row.Err.Error()
	}
	b.spooled++
	return SpoolError(b.encoder.Encode(spooled))
}

// Flush emits the rows in order, and leaves the Buffer empty.
func (b *Buffer) Flush(ctx context.Context, emit func(connector.Row) error) error {
	defer b.Close()
	for _, row := range b.rows {
		if err := emit(row); err != nil {
			return err
		}
	}
	if b.spooled == 0 {
		return nil
	}
	if err := SpoolError(b.out.Flush()); err != nil {
		return err
	}
	decoder := gob.NewDecoder(b.file.Reader())
	for range b.spooled {
		var spooled spooledRow
		if err := errors.Join(ctx.Err(), SpoolError(decoder.Decode(&spooled))); err != nil {
			return err
		}
		if err := emit(spooled.row()); err != nil {
			return err
		}
	}
	return nil
}

func (s spooledRow) row() connector.Row {
	row := connector.Row{Raw: s.JSON, Types: s.Types, At: s.At, JoinFailure: s.JoinFailure}
	row.Value, row.Err = item.Decode(s.JSON)
	if s.Failure != nil {
		row.Err = s.Failure
	} else if s.Err != "" {
		row.Err = errors.New(s.Err)
	}
	return row
}

// Close drops the rows.
func (b *Buffer) Close() {
	if b.encoder != nil {
		b.file.Close()
	}
	*b = Buffer{}
}

// SpoolError adds the remedy to an error of a temporary file.
func SpoolError(err error) error {
	if err != nil {
		return fmt.Errorf("keep the rows in a temporary file: %w; set TMPDIR to a folder with room for them", err)
	}
	return nil
}
