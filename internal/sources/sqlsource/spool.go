package sqlsource

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/spool"
)

type spooledRow struct {
	JSON []byte
	Err  string
}

// readSpooled copies the rows to disk before it emits any. A reader of a SQLite file keeps
// every writer from committing, this migration's own destination included.
func (s *source) readSpooled(ctx context.Context, emit func(sources.Row) error) error {
	file, err := spool.New()
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewWriterSize(file, 64<<10)
	encoder, count := gob.NewEncoder(buffered), 0
	err = s.read(ctx, func(row sources.Row) error {
		data, err := item.Encode(row.Value)
		spooled := spooledRow{JSON: data}
		if err = errors.Join(row.Err, err); err != nil {
			spooled.Err = err.Error()
		}
		count++
		return spoolError(encoder.Encode(spooled))
	})
	if err != nil {
		return err
	}
	if err := spoolError(buffered.Flush()); err != nil {
		return err
	}
	decoder := gob.NewDecoder(file.Reader())
	for index := 1; index <= count; index++ {
		var spooled spooledRow
		if err := errors.Join(ctx.Err(), spoolError(decoder.Decode(&spooled))); err != nil {
			return err
		}
		row := sources.Row{Raw: spooled.JSON, At: s.position(index)}
		if row.Value, row.Err = item.Decode(row.Raw); spooled.Err != "" {
			row.Err = errors.New(spooled.Err)
		}
		if err := emit(row); err != nil {
			return err
		}
	}
	return nil
}

func spoolError(err error) error {
	if err != nil {
		return fmt.Errorf("keep the rows in a temporary file: %w; set TMPDIR to a folder with room for them", err)
	}
	return nil
}
