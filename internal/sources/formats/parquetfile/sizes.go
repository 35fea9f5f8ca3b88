package parquetfile

import "encoding/binary"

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
