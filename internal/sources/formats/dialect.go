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

	"github.com/jetferry/jetferry/connector"
)

// A dialect is how a file separates and quotes its cells.
type dialect struct {
	delimiter string
	// quote is empty if cells are never quoted.
	quote   string
	escapes escapes
	// padded says that spaces follow each delimiter.
	padded     bool
	keepQuoted bool
	// trailing says that a delimiter follows the last of `column_names`.
	trailing bool
	// quoteInDoubt makes a quote at the start of a cell an error.
	quoteInDoubt bool
}

// escapes are the meanings that a backslash has.
type escapes uint8

const (
	noEscapes escapes = iota
	// foundEscapes is not set but found, so any backslash but that of \" is an error.
	foundEscapes
	// quotedEscapes are \" and \\ inside quotes.
	quotedEscapes
	allEscapes
)

func (d *Decoder) readDelimited(r io.Reader, name string, format FileFormat, emit func(connector.Row) error) error {
	in := bufio.NewReaderSize(r, bufferSize)
	sample, err := in.Peek(bufferSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", name, err)
	}
	if first := bytes.IndexAny(sample, "\x00\r\n"); first >= 0 && sample[first] == 0 {
		return fmt.Errorf("%s: this is not UTF-8 text; %s. For a workbook, set `format: xlsx`", name, setEncoding)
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

// sampleReader reads the start of a file. Whatever fault ends it is met again by the real reader.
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
	style = dialect{quote: cmp.Or(d.Quote, `"`), keepQuoted: d.KeepQuoted}
	if style.quote == NoQuote {
		style.quote = ""
	}
	switch d.Escape {
	case BackslashEscape:
		style.escapes = allEscapes
	case QuotedEscape:
		style.escapes = quotedEscapes
	}
	candidates := make([]dialect, len(delimiters))
	for i, delimiter := range delimiters {
		candidates[i] = style
		candidates[i].delimiter = delimiter
		if d.Escape == "" && d.needsQuoteEscapes(sample, candidates[i]) {
			candidates[i].escapes = foundEscapes
		}
	}
	if d.Headerless() {
		style, err = d.fitRows(sample, candidates)
	} else {
		style = d.fitHeader(sample, candidates)
	}
	// Databases write tabs and backslashes with no quotes, unless they are told to.
	style.quoteInDoubt = style.escapes == allEscapes && style.delimiter == "\t" && d.Quote == ""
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
	escaped.escapes = quotedEscapes
	return broken(style) && !broken(escaped)
}

// fitHeader takes the dialect that gives the header most of the wanted columns, and then most columns.
func (d *Decoder) fitHeader(sample []byte, candidates []dialect) (best dialect) {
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

// fitRows takes the dialect that splits most of the first rows into the named columns, or else into equally many.
func (d *Decoder) fitRows(sample []byte, candidates []dialect) (dialect, error) {
	const enough = 50
	best, most, rival := candidates[0], 0, ""
	for _, style := range candidates {
		style.padded = style.isPadded(firstRows(d.sampleReader(sample, style), enough))
		rows, fitting := firstRows(d.sampleReader(sample, style), enough), 0
		style.trailing = len(rows) > 1 && d.ColumnNames != nil && !slices.ContainsFunc(rows, func(cells []string) bool {
			return len(cells) != len(d.ColumnNames)+1 || filled(cells[len(cells)-1])
		})
		for _, cells := range rows {
			if style.trailing || len(cells) > 1 && len(cells) == cmp.Or(len(d.ColumnNames), len(rows[0])) {
				fitting++
			}
		}
		// Only the delimiter that the format is named for is believed on a minority of rows.
		if style.delimiter != candidates[0].delimiter && 2*fitting <= len(rows) {
			continue
		}
		if fitting > most {
			best, most, rival = style, fitting, ""
		} else if fitting == most && most > 0 {
			rival = style.delimiter
		}
	}
	if rival != "" && best.delimiter != "\t" {
		return best, fmt.Errorf("with no header, both %q and %q could stand between the cells; set `delimiter`", best.delimiter, rival)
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
