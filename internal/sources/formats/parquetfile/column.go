package parquetfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// maxMemory bounds the current pages and the dictionaries of all columns together.
	maxMemory = 512 << 20
	// bytesPerEntry is the most that decoding adds for each value or null: two levels, and a number twice.
	bytesPerEntry = 18

	errTooLarge refusal = "the pages of one row take more than the limit of 512 MiB; write it again with smaller pages or row groups"
)

// A column streams the entries of one leaf in one row group, a page at a time.
// An entry is a value, or marks a null or an empty list at some level above it.
type column struct {
	*node
	physical format.Type
	// width is the size of a stored value, or 0 if that varies.
	width int
	valueType

	in    *bufio.Reader
	codec format.CompressionCodec
	// unread counts the entries in the pages that are yet to come.
	unread     int64
	dictionary *values
	page       page
	// memory counts the bytes that all columns hold. pageCost is the part that is freed with this column's page.
	memory   *int64
	pageCost int64
}

type page struct {
	entries int
	// The levels are nil where they are all 0.
	repetitions, definitions []byte
	values                   values
	// indexes point into the dictionary, in place of values.
	indexes []int32
	// entry and value are the positions of the next ones.
	entry, value int
}

var widths = map[format.Type]int{
	format.Boolean: 1, format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8, format.ByteArray: 0,
}

func newColumn(e *format.SchemaElement, n *node) (*column, error) {
	width, known := widths[e.Type.V]
	if e.Type.V == format.FixedLenByteArray {
		width, known = int(e.TypeLength.V), e.TypeLength.V > 0
	}
	if !known || !e.Type.Valid {
		return nil, errors.New("it has no type")
	}
	t, err := typeOf(e, width)
	return &column{node: n, physical: e.Type.V, width: width, valueType: t, in: bufio.NewReaderSize(nil, 512)}, err
}

// open moves to the column's part of another row group.
func (c *column) open(data *io.SectionReader, part chunk, memory *int64) error {
	meta, start := part.Meta, part.Meta.DataOffset
	if meta.DictionaryOffset > 0 && (meta.DictionaryOffset < start || start == 0) {
		start = meta.DictionaryOffset
	}
	inFile := start >= 0 && meta.Size >= 0 && meta.Size <= data.Size()-start
	switch {
	case part.File != "":
		return refusal("its data is in other files; read those, with a glob such as *.parquet")
	case meta.Type != c.physical || meta.Entries < 0 || !inFile:
		return errors.New("its place or type in a row group is wrong")
	}
	c.in.Reset(io.NewSectionReader(data, start, meta.Size))
	c.codec, c.unread, c.memory = meta.Codec, meta.Entries, memory
	c.dictionary, c.page, c.pageCost = nil, page{}, 0
	return nil
}

func (c *column) ended() bool { return c.page.entry == c.page.entries && c.unread == 0 }

// peek gives the levels of the next entry.
func (c *column) peek() (repetition, definition byte, err error) {
	for c.page.entry == c.page.entries {
		if c.unread == 0 {
			return 0, 0, errors.New("it has fewer values than its row group has rows")
		}
		if err := c.readPage(); err != nil {
			return 0, 0, err
		}
	}
	if c.page.repetitions != nil {
		repetition = c.page.repetitions[c.page.entry]
	}
	if c.page.definitions != nil {
		definition = c.page.definitions[c.page.entry]
	}
	return repetition, definition, nil
}

var errLevels = errors.New("its values do not line up with those of the other columns")

// take moves past the next entry, which must have these levels, and gives its value if it has one.
func (c *column) take(repetition, definition byte) ([]byte, error) {
	r, d, err := c.peek()
	if err != nil {
		return nil, err
	}
	if r != repetition || d != definition {
		return nil, errLevels
	}
	p := &c.page
	p.entry++
	if d < c.definition {
		return nil, nil
	}
	p.value++
	if p.indexes != nil {
		return c.dictionary.at(int(p.indexes[p.value-1])), nil
	}
	return p.values.at(p.value - 1), nil
}

// reserve counts memory for the current page. Call it before allocating.
func (c *column) reserve(size int64) error {
	c.pageCost += size
	*c.memory += size
	if *c.memory > maxMemory {
		return errTooLarge
	}
	return nil
}

func (c *column) readPage() (err error) {
	defer recoverAs(&err)
	*c.memory -= c.pageCost
	c.page, c.pageCost = page{}, 0
	var header pageHeader
	if err := decodeThrift(c.in, &header); err != nil {
		return fmt.Errorf("page header: %w", err)
	}
	if header.Size < 0 || header.UnpackedSize < 0 {
		return errPageSize
	}
	if err := c.reserve(int64(header.Size) + int64(header.UnpackedSize)); err != nil {
		return err
	}
	body := make([]byte, header.Size)
	if _, err := io.ReadFull(c.in, body); err != nil {
		return err
	}
	if header.Checksum != nil && uint32(*header.Checksum) != crc32.ChecksumIEEE(body) {
		return errors.New("a page's checksum is wrong")
	}
	switch size := int(header.UnpackedSize); {
	case header.Type == format.DictionaryPage && header.Dictionary != nil && c.dictionary == nil:
		return c.readDictionary(header.Dictionary, body, size)
	case header.Type == format.DataPage && header.Data != nil:
		return c.readData(header.Data, body, size)
	case header.Type == format.DataPageV2 && header.DataV2 != nil:
		return c.readDataV2(header.DataV2, body, size)
	}
	return fmt.Errorf("a page of the type %s is out of place", header.Type)
}

func (c *column) reserveEntries(n int32) error {
	if n < 0 || int64(n) > c.unread {
		return errCount
	}
	return c.reserve(int64(n) * bytesPerEntry)
}

func (c *column) readDictionary(header *format.DictionaryPageHeader, body []byte, size int) error {
	if header.NumValues < 0 {
		return errCount
	}
	if err := c.reserve(int64(header.NumValues) * bytesPerEntry); err != nil {
		return err
	}
	data, err := unpack(c.codec, body, size)
	if err != nil {
		return err
	}
	dictionary, err := c.decodeValues(format.Plain, data, int(header.NumValues))
	// The dictionary's memory stays counted until the row group ends.
	c.dictionary, c.pageCost = &dictionary, 0
	return err
}

func (c *column) readData(header *format.DataPageHeader, body []byte, size int) error {
	oldRepetitions := c.repetition > 0 && header.RepetitionLevelEncoding != format.RLE
	oldDefinitions := c.definition > 0 && header.DefinitionLevelEncoding != format.RLE
	if oldRepetitions || oldDefinitions {
		return refusal("its levels have the obsolete BIT_PACKED encoding; write it again with a newer program")
	}
	if err := c.reserveEntries(header.NumValues); err != nil {
		return err
	}
	data, err := unpack(c.codec, body, size)
	if err != nil {
		return err
	}
	p := page{entries: int(header.NumValues)}
	p.repetitions, data, err = decodePrefixedLevels(data, c.repetition, p.entries)
	if err != nil {
		return err
	}
	p.definitions, data, err = decodePrefixedLevels(data, c.definition, p.entries)
	if err != nil {
		return err
	}
	return c.startPage(p, header.Encoding, data)
}

// readDataV2 reads a page whose levels are not compressed.
func (c *column) readDataV2(header *format.DataPageHeaderV2, body []byte, size int) (err error) {
	middle := int(header.RepetitionLevelsByteLength)
	end := middle + int(header.DefinitionLevelsByteLength)
	if middle < 0 || end < middle || end > min(len(body), size) {
		return errPageSize
	}
	if err := c.reserveEntries(header.NumValues); err != nil {
		return err
	}
	p := page{entries: int(header.NumValues)}
	p.repetitions, err = decodeLevels(body[:middle], c.repetition, p.entries)
	if err != nil {
		return err
	}
	p.definitions, err = decodeLevels(body[middle:end], c.definition, p.entries)
	if err != nil {
		return err
	}
	codec := c.codec
	if header.IsCompressed.Valid && !header.IsCompressed.V {
		codec = format.Uncompressed
	}
	data, err := unpack(codec, body[end:], size-end)
	if err != nil {
		return err
	}
	return c.startPage(p, header.Encoding, data)
}

// startPage takes a page that has its levels, and gives it its values.
func (c *column) startPage(p page, encoding format.Encoding, data []byte) (err error) {
	n := p.entries
	if p.definitions != nil {
		n = bytes.Count(p.definitions, []byte{c.definition})
	}
	switch {
	case encoding != format.RLEDictionary && encoding != format.PlainDictionary: //nolint:staticcheck // Files still have the older name.
		p.values, err = c.decodeValues(encoding, data, n)
	case c.dictionary != nil:
		p.indexes, err = decodeIndexes(data, n, c.dictionary.count())
	case n > 0:
		err = errors.New("it has no dictionary")
	}
	c.page, c.unread = p, c.unread-int64(p.entries)
	return err
}
