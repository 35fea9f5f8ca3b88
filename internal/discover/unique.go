package discover

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/spool"
)

// withoutDuplicates serves `duplicates: fail_source`. It keeps the source on disk until its
// end, so that a duplicate ends the run before anything is written.
type withoutDuplicates struct {
	source sources.Source
	judge  judge
}

type spooledRow struct {
	JSON              []byte
	At                sources.Position
	Err               string
	Failure, Unjoined *item.Failure
}

func (w withoutDuplicates) Read(ctx context.Context, emit func(sources.Row) error) error {
	file, err := spool.New()
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewWriter(file)
	encoder := gob.NewEncoder(buffered)
	seen := &index{}
	err = w.source.Read(ctx, func(row sources.Row) error {
		if row.PageEnd {
			return nil
		}
		data, unencodable := item.Encode(row.Value)
		spooled := spooledRow{JSON: data, At: row.At, Unjoined: row.Unjoined}
		spooled.Failure, _ = errors.AsType[*item.Failure](row.Err)
		if err := errors.Join(row.Err, unencodable); err != nil {
			spooled.Err = err.Error()
		}
		c := w.judge.judge(row)
		if _, duplicate := seen.see(&c); duplicate {
			return fmt.Errorf("%w, and `duplicates` is fail_source", duplicateFailure(c))
		}
		return encoder.Encode(spooled)
	})
	if err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	for decoder := gob.NewDecoder(file.Reader()); ; {
		var spooled spooledRow
		if err := decoder.Decode(&spooled); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		row := sources.JSONRow(spooled.JSON, spooled.At)
		if row.Unjoined = spooled.Unjoined; spooled.Failure != nil {
			row.Err = spooled.Failure
		} else if spooled.Err != "" {
			row.Err = errors.New(spooled.Err)
		}
		if err := emit(row); err != nil {
			return err
		}
	}
}
