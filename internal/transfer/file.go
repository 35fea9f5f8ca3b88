package transfer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/spool"
	"github.com/jetferry/jetferry/internal/tracking"
)

const bufferBytes = 64 << 10

// A Writer writes an export as JSON Lines.
type Writer struct {
	out   *bufio.Writer
	lines int
}

// NewWriter starts an export.
func NewWriter(w io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(w, bufferBytes)} }

// Write adds a line.
func (w *Writer) Write(line Line) error {
	data, err := json.Marshal(line)
	if err == nil {
		_, err = w.out.Write(append(data, '\n'))
	}
	w.lines++
	return err
}

// Close adds the line without which an export counts as cut off.
func (w *Writer) Close() error {
	return errors.Join(w.Write(Line{Lines: new(w.lines)}), w.out.Flush())
}

// A File is an export that has been checked to its end.
type File struct {
	Parts []*Part
	copy  spool.File
}

// A Part is one migration of an export.
type Part struct {
	Migration string
	Run       *kv.Run

	file       *File
	start, end int64
}

// Read checks an export, and keeps it on disk until Close.
func Read(name string, r io.Reader) (_ *File, err error) {
	f := &File{}
	f.copy, err = spool.New()
	if err != nil {
		return nil, err
	}
	number, ended := 0, false
	frames := bufio.NewWriterSize(f.copy, bufferBytes)
	var frame []byte
	var end int64
	err = eachLine(name, r, func(line Line, text []byte) (err error) {
		number++
		beforeFirstRun := f.Parts == nil && line.Run == nil && line.Lines == nil
		switch {
		case ended || beforeFirstRun || !line.valid():
			return fmt.Errorf("%s: line %d is not what `jetferry export` writes there", name, number)
		case line.Lines != nil && *line.Lines != number-1:
			return fmt.Errorf("%s: the export had %d lines, and now has %d", name, *line.Lines+1, number)
		case line.Lines != nil:
			ended = true
			return nil
		case line.Run != nil:
			f.Parts = append(f.Parts, &Part{Migration: line.Migration, Run: line.Run, file: f, start: end, end: end})
			return nil
		}
		frame, err = appendFrame(frame[:0], line, text)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", name, number, err)
		}
		end += int64(len(frame))
		f.Parts[len(f.Parts)-1].end = end
		_, err = frames.Write(frame)
		return err
	})
	if err == nil {
		err = frames.Flush()
	}
	if err == nil && !ended {
		err = fmt.Errorf("%s: the export is cut off after line %d", name, number)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close discards the copy.
func (f *File) Close() { f.copy.Close() }

// eachLine also gives the text of each line.
func eachLine(name string, r io.Reader, each func(line Line, text []byte) error) error {
	for reader, number := bufio.NewReaderSize(r, bufferBytes), 1; ; number++ {
		data, err := reader.ReadBytes('\n')
		if len(bytes.TrimSpace(data)) > 0 {
			var line Line
			text := bytes.TrimPrefix(data, []byte("\uFEFF"))
			if err := broker.Decode(name+":"+strconv.Itoa(number), text, &line); err != nil {
				return err
			}
			if err := each(line, text); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (l Line) valid() bool {
	badIntent := slices.ContainsFunc(l.Intent, func(it *Item) bool { return !it.valid() })
	beginsMigration := l.Run != nil && l.Migration != ""
	hasOtherPart := l.Past != nil || l.Vault != nil || l.Claim != nil || l.Lines != nil
	return l.V > 0 && !badIntent && (beginsMigration || hasOtherPart || l.Item.valid() && l.Item.Tracking.State != "")
}

func (it *Item) valid() bool {
	if it == nil || it.Tracking == nil {
		return false
	}
	t := it.Tracking
	badRecord := slices.ContainsFunc(t.Records, func(r *tracking.Record) bool { return r == nil || len(r.Runs) == 0 })
	named := t.Identity != "" || t.Row > 0
	needsError := it.Failure != nil || t.State == tracking.Failed
	return named && !badRecord && (t.Error != nil || !needsError)
}
