package formats

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
)

func (d *Decoder) readDocument(r io.Reader, name string, emit func(connector.Row) error) error {
	return sources.ReadDocument(r, name, d.Items, func(row connector.Row) error {
		if emit == nil {
			return nil
		}
		return emit(withRemedy(row))
	})
}

func withRemedy(row connector.Row) connector.Row {
	if errors.Is(row.Err, sources.ErrNotUTF8) {
		row.Err = fmt.Errorf("%w; %s", row.Err, charset.Remedy)
	}
	return row
}

func readLines(r io.Reader, name string, emit func(connector.Row) error) error {
	if emit == nil {
		return checkLines(r, name)
	}
	return sources.ReadLines(r, func(line sources.Line) error { return emit(withRemedy(line.Row(name))) })
}

// checkLines refuses a file that is cut off, or not JSON Lines at all. A few bad lines fail only their own rows.
func checkLines(r io.Reader, name string) error {
	var firstBad *connector.Row
	anyGood := false
	err := sources.ReadLines(r, func(line sources.Line) error {
		switch {
		case line.OpensDocument():
			return errors.New("this is one JSON document over many lines, not JSON Lines; name it .json, or set `format: json`")
		case line.CutOff():
			return fmt.Errorf("the JSON is cut off in line %d; copy or export the file again", line.Number)
		case anyGood:
			return nil
		case firstBad == nil && bytes.HasPrefix(line.Text, []byte("{\x00")):
			return errors.New("the text is not UTF-8; " + charset.Remedy)
		}
		row := withRemedy(line.Row(name))
		anyGood = row.Err == nil || line.TooLarge || errors.Is(row.Err, item.ErrTooMany)
		if !anyGood && bytes.Contains(line.Text, []byte("}\r{")) {
			return errors.New("the lines end with CR alone; save the file with LF or CRLF line ends")
		}
		if firstBad == nil {
			firstBad = &row
		}
		return nil
	})
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case anyGood:
		return nil
	case firstBad == nil:
		return blankFile(name)
	}
	return fmt.Errorf("%s: no line is usable JSON; line %d: %w", name, firstBad.At.Line, firstBad.Err)
}

func blankFile(name string) error {
	return fmt.Errorf("%s is empty, as a failed export would be; export it again, or remove it", name)
}
