package parquetfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The parts of Parquet's metadata that are needed. Statistics can be large, and are skipped.
type (
	footer struct {
		Schema     []format.SchemaElement `thrift:"2,required"`
		Rows       int64                  `thrift:"3,required"`
		Groups     []rowGroup             `thrift:"4,required"`
		Encryption *struct{}              `thrift:"8,optional"`
	}
	rowGroup struct {
		Chunks []chunk `thrift:"1,required"`
		Rows   int64   `thrift:"3,required"`
	}
	chunk struct {
		// File is set if the data is in another file.
		File string    `thrift:"1,optional"`
		Meta chunkMeta `thrift:"3,required"`
	}
	chunkMeta struct {
		Type             format.Type             `thrift:"1,required"`
		Codec            format.CompressionCodec `thrift:"4,required"`
		Entries          int64                   `thrift:"5,required"`
		Size             int64                   `thrift:"7,required"`
		DataOffset       int64                   `thrift:"9,required"`
		DictionaryOffset int64                   `thrift:"11,optional"`
	}
	pageHeader struct {
		Type         format.PageType              `thrift:"1,required"`
		UnpackedSize int32                        `thrift:"2,required"`
		Size         int32                        `thrift:"3,required"`
		Checksum     *int32                       `thrift:"4,optional"`
		Data         *format.DataPageHeader       `thrift:"5,optional"`
		Dictionary   *format.DictionaryPageHeader `thrift:"7,optional"`
		DataV2       *format.DataPageHeaderV2     `thrift:"8,optional"`
	}
)

const (
	magic     = "PAR1"
	maxFooter = 64 << 20
)

// A refusal is an error about a file that is not damaged. It has its own remedy.
type refusal string

func (r refusal) Error() string { return string(r) }

const errEncrypted refusal = "it is encrypted; write it again without encryption"

func readFooter(data *io.SectionReader) (*footer, error) {
	var head [4]byte
	var tail [8]byte
	end := data.Size() - int64(len(tail))
	if _, err := data.ReadAt(head[:], 0); err != nil {
		return nil, err
	}
	switch {
	case string(head[:]) == "PARE":
		return nil, errEncrypted
	case string(head[:]) != magic:
		return nil, refusal("it is not Parquet; check `format`, or export the file again")
	}
	if _, err := data.ReadAt(tail[:], max(end, 0)); err != nil {
		return nil, err
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	switch {
	case string(tail[4:]) != magic || size > end:
		return nil, errors.New("it has no footer")
	case size > maxFooter:
		return nil, refusal("its footer is larger than the limit of 64 MiB; split it into several files")
	}
	f := new(footer)
	if err := decodeThrift(bufio.NewReader(io.NewSectionReader(data, end-size, size)), f); err != nil {
		return nil, fmt.Errorf("footer: %w", err)
	}
	if f.Encryption != nil {
		return nil, errEncrypted
	}
	return f, nil
}

func decodeThrift(r *bufio.Reader, into any) (err error) {
	defer recoverAs(&err)
	err = thrift.NewDecoder(&thriftGuard{thriftReader: new(thrift.CompactProtocol).NewReader(r), open: 1}).Decode(into)
	if errors.Is(err, errMetadata) {
		// The decoder adds the path to the fault, which may be of any length.
		return errMetadata
	}
	return err
}

// recoverAs turns a panic of the library's decoders, which trust their input, into an error.
func recoverAs(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// thriftReader has a name of its own, since a field named Reader would hide the method.
type thriftReader = thrift.Reader

// A thriftGuard refuses the sizes and the nesting for which the decoder would allocate without bound.
type thriftGuard struct {
	thriftReader
	// open counts the structs that were declared and have not ended. listed counts the elements of all lists.
	open, listed int
}

const (
	maxOpenStructs = 100_000
	maxListed      = 5_000_000
	maxString      = 64 << 20
)

const errMetadata refusal = "its metadata is malformed, or past the limit of 100,000 row groups and columns; export it again, as several files if it is that large"

func (g *thriftGuard) ReadField() (thrift.Field, error) {
	field, err := g.thriftReader.ReadField()
	switch field.Type {
	case thrift.STRUCT:
		g.open++
	case thrift.STOP:
		g.open--
	case thrift.SET, thrift.MAP:
		return field, errMetadata
	}
	if g.open > maxOpenStructs {
		return field, errMetadata
	}
	return field, err
}

func (g *thriftGuard) ReadList() (thrift.List, error) {
	list, err := g.thriftReader.ReadList()
	g.listed += int(list.Size)
	if list.Type == thrift.STRUCT {
		g.open += int(list.Size)
	}
	nested := list.Type == thrift.LIST || list.Type == thrift.SET || list.Type == thrift.MAP
	if nested || g.open > maxOpenStructs || g.listed > maxListed {
		return thrift.List{}, errMetadata
	}
	return list, err
}

func (g *thriftGuard) ReadBytes() ([]byte, error) {
	size, err := g.ReadLength()
	if err != nil {
		return nil, err
	}
	if size > maxString {
		return nil, errMetadata
	}
	data := make([]byte, size)
	_, err = io.ReadFull(g.Reader(), data)
	return data, err
}

func (g *thriftGuard) ReadString() (string, error) {
	data, err := g.ReadBytes()
	return string(data), err
}
