package compose

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/spool"
)

// A wholeJoin is a joined source that is read whole. Its rows are on disk, each after the
// extent of the previous row with its key, so memory need hold only the last extent of each key.
type wholeJoin struct {
	join
	file spool.File
	// rows reads the file, or a copy of it in memory.
	rows io.ReaderAt
	last *compact.Table[extent]
	// sums is a digest of the rows that does not depend on their order.
	sums [2]uint64
}

// An extent is where a row is in the file. The zero extent is none.
type extent struct{ offset, size uint64 }

const (
	extentSize = 16
	// maxInMemory is the size up to which the rows are copied to memory, which spares a system call for each match.
	maxInMemory = 32 << 20
)

func (c *wholeJoin) load(ctx context.Context) (err error) {
	c.file, err = spool.New()
	if err != nil {
		return err
	}
	c.last = &compact.Table[extent]{}
	out, end := bufio.NewWriterSize(c.file, 64<<10), uint64(0)
	err = c.scan(ctx, connector.Query{}, func(id item.Identity, data []byte, at connector.Position) error {
		if id == "" {
			return nil
		}
		last := c.last.At(item.HashText(string(id)))
		previous := *last
		if previous.size > 0 && !c.Many {
			return repeated(id, at)
		}
		hash := xxh3.Hash128(data)
		c.sums[0], c.sums[1] = c.sums[0]+hash.Hi, c.sums[1]+hash.Lo
		*last = extent{end, uint64(extentSize + len(data))}
		end += uint64(extentSize + len(data))
		record := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(out.AvailableBuffer(), previous.offset), previous.size)
		_, err := out.Write(append(record, data...))
		return sources.SpoolError(err)
	})
	if err != nil {
		return err
	}
	c.rows = c.file
	if err := out.Flush(); err != nil || end > maxInMemory {
		return sources.SpoolError(err)
	}
	data := make([]byte, end)
	_, err = c.file.ReadAt(data, 0)
	c.rows = bytes.NewReader(data)
	return sources.SpoolError(err)
}

func (c *wholeJoin) match(_ context.Context, keys []key) (matches, error) {
	found := make(matches, len(keys))
	for _, k := range keys {
		for at := c.last.Get(item.HashText(string(k.id))); at.size > 0; {
			record := make([]byte, at.size)
			if _, err := c.rows.ReadAt(record, int64(at.offset)); err != nil {
				return nil, sources.SpoolError(err)
			}
			found[k.id] = append(found[k.id], record[extentSize:])
			at = extent{binary.BigEndian.Uint64(record), binary.BigEndian.Uint64(record[8:])}
		}
	}
	return found, nil
}

func (c *wholeJoin) close() {
	if c.last != nil {
		c.file.Close()
	}
}
