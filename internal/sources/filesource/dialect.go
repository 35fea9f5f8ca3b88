package filesource

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/sources"
)

func (s *source) readDelimited(r io.Reader, f *file, emit func(sources.Row) error) error {
	in := bufio.NewReaderSize(r, bufferSize)
	sample, err := in.Peek(bufferSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	if first := bytes.IndexAny(sample, "\x00\r\n"); first >= 0 && sample[first] == 0 {
		return fmt.Errorf("%s: this is not UTF-8 text; %s. For a workbook, set `format: xlsx`", f.name, setEncoding)
	}
	return s.readTable(s.csvReader(in, f.name, s.dialectOf(sample, f.format)), f.name, emit)
}

func (s *source) csvReader(in *bufio.Reader, name string, d dialect) *csvReader {
	c := newCSVReader(in, name, d)
	if s.HeaderRow != nil {
		c.skipTo(*s.HeaderRow)
	}
	return c
}

// dialectOf takes the delimiter that gives the header most of the wanted columns, and then most columns.
func (s *source) dialectOf(sample []byte, format definition.FileFormat) dialect {
	delimiters := []string{",", ";", "\t", "|"}
	if s.Delimiter != "" {
		delimiters = []string{s.Delimiter}
	} else if format == definition.TSV {
		delimiters = []string{"\t", ",", ";", "|"}
	}
	quote := cmp.Or(s.Quote, `"`)
	if quote == definition.NoQuote {
		quote = ""
	}
	var best dialect
	var bestHeader header
	for i, delimiter := range delimiters {
		d := dialect{delimiter: delimiter, quote: quote}
		h, padded := s.try(sample, d)
		if d.padded = padded; padded {
			h, _ = s.try(sample, d)
		}
		if i == 0 || h.better(bestHeader) {
			best, bestHeader = d, h
		}
	}
	return best
}

// try looks for the header, and for a space after every delimiter there and in the next row.
func (s *source) try(sample []byte, d dialect) (h header, padded bool) {
	c := s.csvReader(bufio.NewReader(bytes.NewReader(sample)), "", d)
	// Whatever fault ends the search is met again by the real reader.
	h, _ = s.findHeader(c)
	spaced := func(cell string) bool { return strings.HasPrefix(cell, " ") }
	// Writers put no space before a cell that they have to quote.
	unpadded := func(cell string) bool {
		return cell != "" && !spaced(cell) && !strings.ContainsAny(cell, d.delimiter+d.quote+"\n")
	}
	if h.width < 2 || !slices.ContainsFunc(h.cells[1:], spaced) || slices.ContainsFunc(h.cells[1:], unpadded) {
		return h, false
	}
	c = s.csvReader(bufio.NewReader(bytes.NewReader(sample)), "", d)
	c.skipTo(h.line + 1)
	row, err := nextFilled(c)
	return h, err != nil || len(row.cells) == 0 || !slices.ContainsFunc(row.cells[1:], unpadded)
}
