// Package formats turns bytes into rows, whether they come from a file, S3, a URL or a command.
//
// It reads each file twice: first to find what is wrong with the file as a whole, and then for the rows.
// In the first pass, every emit function is nil.
//
// Start with Decoder.Read. CSV (csv_*.go) and XLSX (xlsx_*.go) each give records, which a table (table*.go)
// turns into rows. XML and Parquet have packages of their own.
package formats

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/mapping/usage"
	"github.com/jetferry/jetferry/internal/sources/formats/parquetfile"
	"github.com/jetferry/jetferry/internal/sources/formats/xmlfile"
)

// A File can be read any number of times, with the same bytes or an error.
type File struct {
	// Name is used in messages. Its extension gives the format, if nothing else does.
	Name string
	// Format and Encoding are what a server declared, if anything. The definition overrides them.
	Format   FileFormat
	Encoding charset.Encoding
	// Use opens the file for one reading.
	Use func(read func(*io.SectionReader) error) error
}

// FromSection makes a File of bytes that are already in memory or on disk.
func FromSection(name string, data *io.SectionReader) File {
	return File{Name: name, Use: func(read func(*io.SectionReader) error) error { return read(data) }}
}

// A Decoder reads files as one source's settings say. It is safe for concurrent use.
type Decoder struct {
	*Decoding
	wanted wanted
	usage  *usage.Field
	// typed says that rows must carry the types of their strings.
	typed bool
}

// New builds the decoder of a source.
func New(settings *Decoding, in connector.SourceEnv) *Decoder {
	columns := newWanted(in.Reads, in.Mentions, slices.Sorted(maps.Keys(settings.Columns)))
	return &Decoder{Decoding: settings, wanted: columns, usage: in.Usage, typed: in.Typed}
}

// Read checks every file to its end, and then emits their rows in order.
// A zip stands for the files in it that the settings choose.
func (d *Decoder) Read(ctx context.Context, given []File, emit func(connector.Row) error) error {
	var files []File
	for _, f := range given {
		members, err := d.unzip(ctx, f)
		if err != nil {
			return err
		}
		files = append(files, members...)
	}
	for i, f := range files {
		var err error
		files[i].Format, err = d.formatOf(f)
		// A JSON document is checked before its own rows anyway, so the first file needs no separate pass.
		if err == nil && (i > 0 || files[i].Format != JSON) {
			err = d.read(ctx, files[i], nil)
		}
		if err != nil {
			return err
		}
	}
	for _, f := range files {
		if err := d.read(ctx, f, emit); err != nil {
			return err
		}
	}
	return nil
}

// read takes a file whose Format is settled. It only checks the file if emit is nil.
func (d *Decoder) read(ctx context.Context, f File, emit func(connector.Row) error) error {
	return f.Use(func(data *io.SectionReader) error {
		if data.Size() == 0 {
			return fmt.Errorf("%s is empty (0 bytes), as a failed export would be; export it again, or remove it", f.Name)
		}
		in := &input{ctx: ctx, name: f.Name, data: data}
		defer in.unpacked.Close()
		switch f.Format {
		case XLSX:
			return d.readWorkbook(in, emit)
		case Parquet:
			section, err := in.section()
			if err != nil {
				return err
			}
			return parquetfile.Read(ctx, section, parquetfile.Options{Name: f.Name, Required: d.wanted.required, Usage: d.usage, Typed: d.typed}, emit)
		}
		stream, _, err := in.bytes()
		if err != nil {
			return err
		}
		encoding := cmp.Or(d.Encoding, f.Encoding)
		switch f.Format {
		case XML:
			return xmlfile.Read(stream, xmlfile.Options{Name: f.Name, Settings: &d.XMLSettings, Encoding: encoding, Usage: d.usage}, emit)
		case JSON:
			return d.readDocument(encoding.NewReader(stream), f.Name, emit)
		case JSONLines:
			return readLines(encoding.NewReader(stream), f.Name, emit)
		}
		return d.readDelimited(encoding.NewReader(stream), f.Name, f.Format, emit)
	})
}
