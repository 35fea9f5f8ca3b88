package sqldest

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/spool"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// List implements connector.Lister. The keys wait on disk, since each may need the transaction's place.
func (k *keyless) List(ctx context.Context, each func(key item.Object) error) error {
	file, err := spool.New()
	if err != nil {
		return err
	}
	defer file.Close()
	if err := k.writeDistinct(ctx, bufio.NewWriter(file)); err != nil {
		return err
	}
	for lines := file.Reader(); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		fields, decodeErr := item.Decode(line)
		if err := cmp.Or(err, decodeErr, ctx.Err()); err != nil {
			return err
		}
		if err := each(item.Object{rowField: fields}); err != nil {
			return err
		}
	}
}

// writeDistinct writes each distinct row as a line of JSON.
func (k *keyless) writeDistinct(ctx context.Context, out *bufio.Writer) error {
	t, err := k.begin(ctx)
	if err != nil {
		return err
	}
	defer t.Rollback()
	var seen compact.Table[bool]
	var encodeErr error
	err = t.scan(ctx, func(id item.Hash, cells []sqldb.Cell) {
		if seen.Get(id) {
			return
		}
		*seen.At(id) = true
		fields := make(item.Object, len(cells))
		for i, c := range t.shape.columns {
			fields[c.Name] = c.Decode(cells[i], sqldb.Restorable)
		}
		line, err := item.Encode(fields)
		encodeErr = cmp.Or(encodeErr, err)
		_, _ = out.Write(append(line, '\n')) // Flush gives the error.
	})
	return cmp.Or(err, encodeErr, out.Flush())
}
