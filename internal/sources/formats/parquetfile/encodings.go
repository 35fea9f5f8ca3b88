package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/plain"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

// values are those of a page or a dictionary, as they are stored. A boolean takes one byte.
type values struct {
	data []byte
	// They all have this width, or else offsets has the start of each and the end of the last.
	width   int
	offsets []uint32
}

func (v *values) count() int {
	if v.width > 0 {
		return len(v.data) / v.width
	}
	return max(len(v.offsets)-1, 0)
}

func (v *values) at(i int) []byte {
	if v.width > 0 {
		return v.data[i*v.width : (i+1)*v.width]
	}
	return v.data[v.offsets[i]:v.offsets[i+1]]
}

var errCount = errors.New("a page does not have as many values as its header gives")

// decodeValues gives at least n values.
func (c *column) decodeValues(encoding format.Encoding, data []byte, n int) (v values, err error) {
	v.width, data = c.width, slices.Clip(data)
	switch {
	case n == 0:
	case encoding == format.Plain && c.physical == format.Boolean:
		v.data = make([]byte, min(n, 8*len(data)))
		for i := range v.data {
			v.data[i] = data[i/8] >> (i % 8) & 1
		}
	case encoding == format.Plain && c.width > 0:
		v.data = data
	case encoding == format.Plain:
		v.data, v.offsets, err = new(plain.Encoding).DecodeByteArray(data[:0], data, make([]uint32, 0, n+1))
	case encoding == format.RLE && c.physical == format.Boolean:
		v.data, _, err = decodePrefixedLevels(data, 1, n)
	case encoding == format.ByteStreamSplit && c.width > 0:
		v.data, err = new(bytestreamsplit.Encoding).DecodeFixedLenByteArray(nil, data, c.width)
	case encoding == format.DeltaBinaryPacked && (c.physical == format.Int32 || c.physical == format.Int64):
		v.data, err = decodeDeltas(data, n, c.width)
	case encoding == format.DeltaLengthByteArray && c.width == 0:
		v, err = decodeWithLengths(data, n)
	case encoding == format.DeltaByteArray:
		v, err = c.decodeWithPrefixes(data, n)
	default:
		err = refusal(fmt.Sprintf("it has the encoding %s, which is not read for %s; write it again with another", encoding, c.physical))
	}
	if err == nil && v.count() < n {
		err = errCount
	}
	return v, err
}

// decodeLevels gives n repetition or definition levels.
func decodeLevels(data []byte, highest byte, n int) ([]byte, error) {
	if highest == 0 {
		return nil, nil
	}
	width := bits.Len8(highest)
	runs, err := firstRuns(data, width, n)
	if err != nil {
		return nil, err
	}
	levels, err := (&rle.Encoding{BitWidth: width}).DecodeLevels(make([]byte, 0, n), runs)
	if err != nil {
		return nil, err
	}
	return levels[:n], nil
}

// decodePrefixedLevels is for levels that follow their size.
func decodePrefixedLevels(data []byte, highest byte, n int) (levels, rest []byte, err error) {
	if highest == 0 {
		return nil, data, nil
	}
	if len(data) < 4 || unsigned(data[:4]) > uint64(len(data)-4) {
		return nil, nil, errPageSize
	}
	end := 4 + unsigned(data[:4])
	levels, err = decodeLevels(data[4:end], highest, n)
	return levels, data[end:], err
}

func decodeIndexes(data []byte, n, dictionarySize int) ([]int32, error) {
	if n == 0 {
		return nil, nil
	}
	if len(data) == 0 {
		return nil, errCount
	}
	width := int(data[0])
	runs, err := firstRuns(data[1:], width, n)
	if err != nil {
		return nil, err
	}
	indexes, err := (&rle.Encoding{BitWidth: width}).DecodeInt32(make([]int32, 0, n), runs)
	if err != nil {
		return nil, err
	}
	indexes = indexes[:n]
	if slices.Min(indexes) < 0 || int(slices.Max(indexes)) >= dictionarySize {
		return nil, errors.New("a page refers to a value that its dictionary lacks")
	}
	return indexes, nil
}

// decodeDeltas calculates in 64 bits for any width. DuckDB writes differences of 33 bits
// for 32-bit numbers, which the library's narrower decoder gets wrong.
func decodeDeltas(data []byte, n, width int) ([]byte, error) {
	if _, err := deltasSize(data, n, 64); err != nil {
		return nil, err
	}
	numbers, err := new(delta.BinaryPackedEncoding).DecodeInt64(nil, data)
	stored := make([]byte, 0, len(numbers)*width+8)
	for _, number := range numbers {
		stored = binary.LittleEndian.AppendUint64(stored, uint64(number))[:len(stored)+width]
	}
	return stored, err
}

// decodeLengths reads n delta-encoded lengths, and gives their sum and what follows them.
func decodeLengths(data []byte, n int) (sum int64, rest []byte, err error) {
	size, err := deltasSize(data, n, 32)
	if err != nil {
		return 0, nil, err
	}
	lengths, err := new(delta.BinaryPackedEncoding).DecodeInt32(nil, data)
	for _, length := range lengths {
		sum += int64(uint32(length))
	}
	return sum, data[size:], err
}

func decodeWithLengths(data []byte, n int) (v values, err error) {
	sum, rest, err := decodeLengths(data, n)
	if err != nil || sum > int64(len(rest)) {
		return v, errors.Join(errPageSize, err)
	}
	v.data, v.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(data[:0], data, make([]uint32, 0, n+1))
	return v, err
}

// decodeWithPrefixes reads values that each begin with a part of the one before, and so can be far larger than their page.
func (c *column) decodeWithPrefixes(data []byte, n int) (v values, err error) {
	prefixes, rest, err := decodeLengths(data, n)
	if err != nil {
		return v, err
	}
	suffixes, rest, err := decodeLengths(rest, n)
	if err != nil || suffixes > int64(len(rest)) {
		return v, errors.Join(errPageSize, err)
	}
	if err := c.reserve(prefixes + suffixes); err != nil {
		return v, err
	}
	v.width = c.width
	v.data, v.offsets, err = new(delta.ByteArrayEncoding).DecodeByteArray(nil, data, nil)
	if err == nil && c.width > 0 && len(v.data) != n*c.width {
		err = errPageSize
	}
	return v, err
}

// A few bytes can declare billions of values, for which the decoders of parquet-go would allocate memory.
// The functions here check the headers first.

// maxPadding is how many values a writer may add to fill up its last run or block.
const maxPadding = 1 << 16

// firstRuns gives the runs of Parquet's RLE and bit-packing hybrid that hold n values of this many bits.
func firstRuns(data []byte, width, n int) ([]byte, error) {
	end := 0
	for n > 0 {
		header, size := binary.Uvarint(data[end:])
		if size <= 0 || header>>1 == 0 || header>>1 > uint64(n+maxPadding) {
			return nil, errCount
		}
		count := int(header >> 1)
		if packed := header&1 == 1; packed {
			n, end = n-8*count, end+size+count*width
		} else {
			n, end = n-count, end+size+(width+7)/8
		}
		if end > len(data) || n < -maxPadding {
			return nil, errCount
		}
	}
	return data[:end:end], nil
}

// deltasSize checks that data begins with exactly n delta-encoded numbers of up to
// maxWidth bits, and gives their size.
func deltasSize(data []byte, n int, maxWidth byte) (int, error) {
	end, ok := 0, true
	readNumber := func() uint64 {
		value, size := binary.Uvarint(data[min(end, len(data)):])
		end, ok = end+max(size, 0), ok && size > 0
		return value
	}
	perBlock, miniblocks, count := readNumber(), readNumber(), readNumber()
	readNumber() // The first value.
	if !ok || count != uint64(n) || perBlock > maxPadding || miniblocks == 0 || miniblocks > perBlock {
		return 0, errCount
	}
	perMiniblock := int(perBlock / miniblocks)
	for left := n - 1; left > 0; {
		readNumber() // The block's smallest delta.
		if !ok || end+int(miniblocks) > len(data) {
			return 0, errCount
		}
		widths := data[end : end+int(miniblocks)]
		end += len(widths)
		for _, width := range widths[:min(len(widths), (left+perMiniblock-1)/perMiniblock)] {
			ok = ok && width <= maxWidth
			end, left = end+perMiniblock*int(width)/8, left-perMiniblock
		}
	}
	if !ok || end > len(data) {
		return 0, errCount
	}
	return end, nil
}
