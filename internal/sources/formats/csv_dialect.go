package formats

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/charset"
)

// A dialect is how a file separates and quotes its cells.
type dialect struct {
	delimiter string
	// quote is empty if cells are never quoted.
	quote  string
	escape Escape
	// padded says that spaces follow each delimiter.
	padded     bool
	keepQuoted bool
	// trailing says that a delimiter follows the last of `column_names`.
	trailing bool
	// quoteInDoubt makes a quote at the start of a cell an error.
	quoteInDoubt bool
}

// detectedEscape is QuotedEscape where it comes from the file and not from a setting. Any backslash but that of \" is then an error.
const detectedEscape Escape = "detected"

// csvBuffers spares each of many small files a large buffer.
var csvBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, bufferSize) }}

func (d *Decoder) readDelimited(r io.Reader, name string, format FileFormat, emit func(connector.Row) error) error {
	in := csvBuffers.Get().(*bufio.Reader)
	in.Reset(r)
	defer func() {
		in.Reset(nil)
		csvBuffers.Put(in)
	}()
	sample, err := in.Peek(bufferSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", name, err)
	}
	// UTF-16 and binary files have a zero byte before their first line break.
	if first := bytes.IndexAny(sample, "\x00\r\n"); first >= 0 && sample[first] == 0 {
		return fmt.Errorf("%s: this is not UTF-8 text; %s. For a workbook, set `format: xlsx`", name, charset.Remedy)
	}
	style, err := d.dialectOf(sample, format)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return d.readTable(d.csvReader(in, name, style), name, style, emit)
}

func (d *Decoder) csvReader(in *bufio.Reader, name string, style dialect) *csvReader {
	c := newCSVReader(in, name, style)
	c.skipTo(int(d.HeaderRow))
	return c
}

// sampleReader reads the start of a file. Its errors can be ignored, since the real reader meets them again.
func (d *Decoder) sampleReader(sample []byte, style dialect) *csvReader {
	return d.csvReader(bufio.NewReader(bytes.NewReader(sample)), "", style)
}

// dialectOf fills in what the settings leave open, from the start of the file.
func (d *Decoder) dialectOf(sample []byte, format FileFormat) (style dialect, err error) {
	delimiters := []string{",", ";", "\t", "|"}
	if d.Delimiter != "" {
		delimiters = []string{d.Delimiter}
	} else if format == TSV {
		delimiters = []string{"\t", ",", ";", "|"}
	}
	style = dialect{quote: cmp.Or(d.Quote, `"`), escape: cmp.Or(d.Escape, NoEscape), keepQuoted: d.KeepQuoted}
	if style.quote == NoQuote {
		style.quote = ""
	}
	candidates := make([]dialect, len(delimiters))
	for i, delimiter := range delimiters {
		candidates[i] = style
		candidates[i].delimiter = delimiter
		if d.Escape == "" && d.needsQuoteEscapes(sample, candidates[i]) {
			candidates[i].escape = detectedEscape
		}
	}
	if d.Headerless() {
		style, err = d.dialectByRows(sample, candidates)
	} else {
		style = d.dialectByHeader(sample, candidates)
	}
	// Databases write tabs and backslashes with no quotes, unless they are told to.
	style.quoteInDoubt = style.escape == BackslashEscape && style.delimiter == "\t" && d.Quote == ""
	return style, err
}

// needsQuoteEscapes reports whether the quotes pair up only if \" is a quote inside a cell.
func (d *Decoder) needsQuoteEscapes(sample []byte, style dialect) bool {
	if style.quote == "" || !bytes.Contains(sample, []byte(`\`+style.quote)) {
		return false
	}
	broken := func(style dialect) bool {
		c := d.sampleReader(sample, style)
		for {
			row, err := c.next()
			// The last row of a full sample is cut off.
			if errors.Is(err, io.EOF) || len(sample) == bufferSize && !c.fill(1) {
				return false
			}
			if err != nil || row.err != nil {
				return true
			}
		}
	}
	escaped := style
	escaped.escape = QuotedEscape
	return broken(style) && !broken(escaped)
}

// dialectByHeader picks the dialect whose header has most of the required columns, and then most columns.
func (d *Decoder) dialectByHeader(sample []byte, candidates []dialect) (best dialect) {
	var bestHeader header
	for i, style := range candidates {
		h, _ := d.findHeader(d.sampleReader(sample, style))
		rows := d.sampleReader(sample, style)
		rows.skipTo(h.line)
		if h.width > 1 && style.isPadded(firstRows(rows, 2)) {
			style.padded = true
			h, _ = d.findHeader(d.sampleReader(sample, style))
		}
		if i == 0 || h.better(bestHeader) {
			best, bestHeader = style, h
		}
	}
	return best
}

// dialectByRows is for a file with no header. It picks the dialect that splits most of the first rows into
// as many cells as `column_names` has, or else as the first row has.
func (d *Decoder) dialectByRows(sample []byte, candidates []dialect) (dialect, error) {
	const sampleRows = 50
	best, most, tied := candidates[0], 0, ""
	for _, style := range candidates {
		style.padded = style.isPadded(firstRows(d.sampleReader(sample, style), sampleRows))
		rows, fitting := firstRows(d.sampleReader(sample, style), sampleRows), 0
		style.trailing = len(rows) > 1 && d.ColumnNames != nil && !slices.ContainsFunc(rows, func(cells []string) bool {
			return len(cells) != len(d.ColumnNames)+1 || filled(cells[len(cells)-1])
		})
		for _, cells := range rows {
			width := cmp.Or(len(d.ColumnNames), len(rows[0]))
			if style.trailing || (width > 1 && len(cells) == width) {
				fitting++
			}
		}
		// Any delimiter but the format's own must fit most of the rows.
		if style.delimiter != candidates[0].delimiter && 2*fitting <= len(rows) {
			continue
		}
		if fitting > most {
			best, most, tied = style, fitting, ""
		} else if fitting == most && most > 0 {
			tied = style.delimiter
		}
	}
	if tied != "" && best.delimiter != "\t" {
		return best, fmt.Errorf("with no header, both %q and %q could stand between the cells; set `delimiter`", best.delimiter, tied)
	}
	return best, nil
}

// firstRows gives the cells of up to n rows that are not empty.
func firstRows(c *csvReader, n int) (rows [][]string) {
	for len(rows) < n {
		row, err := nextFilled(c)
		if err != nil || len(row.cells) == 0 {
			break
		}
		rows = append(rows, slices.Clone(row.cells))
	}
	return rows
}

// isPadded reports whether a space follows every delimiter in the rows.
func (style dialect) isPadded(rows [][]string) bool {
	spaced := func(cell string) bool { return strings.HasPrefix(cell, " ") }
	// Writers put no space before a cell that they have to quote.
	unpadded := func(cell string) bool {
		return cell != "" && !spaced(cell) && !strings.ContainsAny(cell, style.delimiter+style.quote+"\n")
	}
	return len(rows) > 0 && slices.ContainsFunc(rows[0][1:], spaced) &&
		!slices.ContainsFunc(rows, func(cells []string) bool { return slices.ContainsFunc(cells[1:], unpadded) })
}
