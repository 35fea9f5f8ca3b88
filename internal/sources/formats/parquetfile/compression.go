package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errPageSize = errors.New("a page does not have the size that its header gives")

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
})

// unpack decompresses a page into at most size bytes. The codecs of parquet-go would grow their buffer without bound.
func unpack(codec format.CompressionCodec, packed []byte, size int) ([]byte, error) {
	if codec == format.Uncompressed || size == 0 && len(packed) == 0 {
		return packed, nil
	}
	out := make([]byte, size)
	n, err := unpackInto(out, codec, packed)
	if err == nil && n != size {
		err = errPageSize
	}
	return out, err
}

func unpackInto(out []byte, codec format.CompressionCodec, packed []byte) (int, error) {
	switch codec {
	case format.Snappy:
		if n, err := snappy.DecodedLen(packed); err != nil || n != len(out) {
			return n, err
		}
		unpacked, err := snappy.Decode(out, packed)
		return len(unpacked), err
	case format.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return 0, err
		}
		unpacked, err := decoder.DecodeAll(packed, out[:0])
		return copy(out, unpacked), err
	case format.Lz4Raw:
		return lz4.UncompressBlock(packed, out)
	case format.Brotli:
		return readToEnd(out, brotli.NewReader(bytes.NewReader(packed)))
	case format.Gzip:
		r, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			return 0, err
		}
		return readToEnd(out, r)
	}
	return 0, refusal(fmt.Sprintf("it is compressed with %s; write it again with snappy, zstd, gzip, brotli or LZ4_RAW", codec))
}

// readToEnd reads on after out is full, since a checksum is compared at the end.
func readToEnd(out []byte, r io.Reader) (int, error) {
	n, err := io.ReadFull(r, out)
	if err != nil {
		return n, err
	}
	more, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return n + int(more), err
}
