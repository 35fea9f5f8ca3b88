package transfer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/jetferry/jetferry/internal/broker"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/spool"
	"github.com/jetferry/jetferry/internal/tracking"
)

// A Writer writes an export as JSON Lines.
type Writer struct {
	out   *bufio.Writer
	lines int
}

// NewWriter starts an export.
func NewWriter(w io.Writer) *Writer { return &Writer{out: bufio.NewWriterSize(w, 64<<10)} }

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
	err = eachLine(name, io.TeeReader(r, f.copy), func(line Line, end int64) error {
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
			f.Parts = append(f.Parts, &Part{Migration: line.Migration, Run: line.Run, file: f, start: end})
		}
		f.Parts[len(f.Parts)-1].end = end
		return nil
	})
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

// Lines passes on the part's lines after its first.
func (p *Part) Lines(each func(Line) error) error {
	return eachLine(p.Migration, io.NewSectionReader(p.file.copy, p.start, p.end-p.start), func(line Line, _ int64) error { return each(line) })
}

// eachLine also gives the offset at which each line ends.
func eachLine(name string, r io.Reader, each func(line Line, end int64) error) error {
	var end int64
	for reader, number := bufio.NewReaderSize(r, 64<<10), 1; ; number++ {
		data, err := reader.ReadBytes('\n')
		end += int64(len(data))
		if len(bytes.TrimSpace(data)) > 0 {
			var line Line
			if err := broker.Decode(fmt.Sprintf("%s:%d", name, number), bytes.TrimPrefix(data, []byte("\uFEFF")), &line); err != nil {
				return err
			}
			if err := each(line, end); err != nil {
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
