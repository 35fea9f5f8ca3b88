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

// A Hold keeps this much in memory.
const (
	heldRows  = 256
	heldBytes = 4 << 20
)

// A Hold keeps rows back, on disk once they are many, until it is known that they may go out.
// It leaves out the ends of pages. Its zero value is empty, and it must be closed.
type Hold struct {
	rows  []connector.Row
	bytes int

	file    spool.File
	out     *bufio.Writer
	encoder *gob.Encoder
	spooled int
}

type spooledRow struct {
	JSON              []byte
	Types             item.Types
	At                connector.Position
	Err               string
	Failure, Unjoined *item.Failure
}

// Add keeps a row.
func (h *Hold) Add(row connector.Row) (err error) {
	if row.PageEnd {
		return nil
	}
	if len(h.rows) < heldRows && h.bytes < heldBytes {
		h.rows, h.bytes = append(h.rows, row), h.bytes+row.Size()
		return nil
	}
	if h.encoder == nil {
		h.file, err = spool.New()
		if err != nil {
			return err
		}
		h.out = bufio.NewWriterSize(h.file, 64<<10)
		h.encoder = gob.NewEncoder(h.out)
	}
	spooled := spooledRow{JSON: row.Raw, Types: row.Types, At: row.At, Unjoined: row.Unjoined}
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
	h.spooled++
	return SpoolError(h.encoder.Encode(spooled))
}

// Release emits the rows in order, and leaves the Hold empty.
func (h *Hold) Release(ctx context.Context, emit func(connector.Row) error) error {
	defer h.Close()
	for _, row := range h.rows {
		if err := emit(row); err != nil {
			return err
		}
	}
	if h.spooled == 0 {
		return nil
	}
	if err := SpoolError(h.out.Flush()); err != nil {
		return err
	}
	decoder := gob.NewDecoder(h.file.Reader())
	for range h.spooled {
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
	row := connector.Row{Raw: s.JSON, Types: s.Types, At: s.At, Unjoined: s.Unjoined}
	row.Value, row.Err = item.Decode(s.JSON)
	if s.Failure != nil {
		row.Err = s.Failure
	} else if s.Err != "" {
		row.Err = errors.New(s.Err)
	}
	return row
}

// Close drops the rows.
func (h *Hold) Close() {
	if h.encoder != nil {
		h.file.Close()
	}
	*h = Hold{}
}

// SpoolError adds the remedy to an error of a temporary file.
func SpoolError(err error) error {
	if err != nil {
		return fmt.Errorf("keep the rows in a temporary file: %w; set TMPDIR to a folder with room for them", err)
	}
	return nil
}
