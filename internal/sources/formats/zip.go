package formats

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources/glob"
	"github.com/jetferry/jetferry/internal/spool"
)

// unzip gives the chosen files inside a zip, and any other file as it is.
func (d *Decoder) unzip(ctx context.Context, f File) ([]File, error) {
	a := &archive{file: f}
	var entries []*zip.File
	isZip := false
	err := f.Use(func(data *io.SectionReader) error {
		magic := make([]byte, 4)
		if _, err := data.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		isZip = startsAsZip(magic)
		if !isZip {
			return nil
		}
		var err error
		entries, err = a.list(&input{ctx: ctx, name: f.Name, data: data})
		if err != nil && ctx.Err() == nil && ByName(f.Name) == XLSX {
			// Leave a damaged workbook to the XLSX reader, whose error has a better remedy.
			isZip, err = false, nil
		}
		return err
	})
	isWorkbook := slices.ContainsFunc(entries, func(e *zip.File) bool { return strings.EqualFold(entryName(e), "_rels/.rels") })
	switch {
	case err != nil:
		return nil, err
	case isZip && !isWorkbook:
		return d.chooseMembers(ctx, a, entries)
	case strings.EqualFold(path.Ext(f.Name), ".zip") && !isZip:
		return nil, fmt.Errorf("%s is not a zip, despite its name; copy or download it again", f.Name)
	}
	return []File{f}, nil
}

// entryName gives a name with slashes, although some Windows programs write backslashes.
func entryName(entry *zip.File) string {
	name := strings.ReplaceAll(strings.ToValidUTF8(entry.Name, "?"), `\`, "/")
	return strings.TrimPrefix(name, "./")
}

var documentation = regexp.MustCompile(`(?i)(^|/)(readme|licen[cs]e|thumbs\.db|desktop\.ini)(\.txt)?$|\.(md|pdf|html?|xsd|dtd)$`)

func (d *Decoder) chooseMembers(ctx context.Context, a *archive, entries []*zip.File) ([]File, error) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e *zip.File) bool {
		return strings.HasSuffix(entryName(e), "/") || strings.Contains("/"+entryName(e), "/__MACOSX/")
	})
	slices.SortStableFunc(entries, func(a, b *zip.File) int { return strings.Compare(entryName(a), entryName(b)) })
	wanted, err := d.memberFilter(entries)
	if err != nil {
		return nil, fmt.Errorf("%s: member: %w", a.file.Name, err)
	}
	var chosen []File
	var names []string
	for _, entry := range entries {
		if wanted(entryName(entry)) {
			chosen = append(chosen, a.member(ctx, entry))
		}
		if len(names) < 50 {
			names = append(names, entryName(entry))
		}
	}
	holds := item.Shorten(fmt.Sprintf("%q", names), 600)
	switch {
	case len(chosen) == 0 && d.Member != "":
		return nil, fmt.Errorf("no file in %s matches `member: %s`; it holds %s", a.file.Name, d.Member, holds)
	case len(chosen) == 0:
		return nil, fmt.Errorf("%s holds no data file; it holds %s", a.file.Name, holds)
	case len(chosen) > 1 && d.Member == "":
		return nil, fmt.Errorf("%s holds several files: %s; set `member` to the one to read, or to a glob such as \"**/*.csv\"", a.file.Name, holds)
	}
	return chosen, nil
}

// memberFilter selects the files that `member` names or, without it, all that may hold data.
func (d *Decoder) memberFilter(entries []*zip.File) (func(name string) bool, error) {
	if d.Member == "" {
		return func(name string) bool {
			return glob.Match([]string{"**", "*"}, name) && !documentation.MatchString(name)
		}, nil
	}
	// A name such as report[1].csv means itself if that file is there.
	if slices.ContainsFunc(entries, func(e *zip.File) bool { return entryName(e) == d.Member }) {
		return func(name string) bool { return name == d.Member }, nil
	}
	parts, err := glob.Split(d.Member)
	return func(name string) bool { return glob.Match(parts, name) }, err
}

// An archive is a zip. Its directory is read once, and serves each later opening of the file.
type archive struct {
	file File
	// data is what the entries of the directory read from. It is pointed at the file each time that is opened.
	data limitedReaderAt
}

func (a *archive) list(in *input) ([]*zip.File, error) {
	a.data = limitedReaderAt{in, maxDirectory}
	directory, err := zip.NewReader(&a.data, in.data.Size())
	switch {
	case a.data.left < 0:
		return nil, fmt.Errorf("%s: its list of files is larger than the limit of 16 MiB; unpack it first", in.name)
	case err != nil && !errors.Is(err, zip.ErrInsecurePath): // No name is ever used as a path.
		return nil, fmt.Errorf("%s: the zip is cut off or damaged (%w); copy or download it again", in.name, err)
	}
	directory.RegisterDecompressor(zip.Deflate, flate.NewReader)
	return directory.File, nil
}

func (a *archive) member(ctx context.Context, entry *zip.File) File {
	name := a.file.Name + "/" + entryName(entry)
	return File{Name: name, Encoding: a.file.Encoding, Use: func(read func(*io.SectionReader) error) error {
		const encrypted = 1
		switch {
		case entry.Flags&encrypted != 0:
			return fmt.Errorf("%s needs a password; unpack it first", name)
		case entry.Method != zip.Store && entry.Method != zip.Deflate:
			return fmt.Errorf("%s is compressed by method %d, and only deflate is read; unpack it first", name, entry.Method)
		case entry.Mode().Type() != 0 || entry.UncompressedSize64 >= 1<<62:
			return fmt.Errorf("%s is not a regular file", name)
		}
		return a.file.Use(func(data *io.SectionReader) error {
			a.data = limitedReaderAt{&input{ctx: ctx, name: name, data: data}, math.MaxInt64}
			unpacked := &unpacker{entry: entry}
			defer unpacked.close()
			return read(io.NewSectionReader(unpacked, 0, int64(entry.UncompressedSize64)))
		})
	}}
}

// A limitedReaderAt bounds the size of a zip's directory, which archive/zip reads into memory.
type limitedReaderAt struct {
	io.ReaderAt
	left int64
}

func (r *limitedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	r.left -= int64(len(p))
	if r.left < 0 {
		return 0, limitError("the list of the workbook's parts is larger than the limit of 16 MiB")
	}
	return r.ReaderAt.ReadAt(p, offset)
}

// An unpacker reads one file of a zip. It streams as long as the reads are in order. At the first that is not,
// as for a workbook, it copies the file to disk.
type unpacker struct {
	entry *zip.File

	stream io.ReadCloser
	offset int64

	stash  spool.Stash
	copied *io.SectionReader
}

func (u *unpacker) ReadAt(p []byte, offset int64) (int, error) {
	if u.copied == nil && offset != u.offset {
		if err := u.copy(); err != nil {
			return 0, unpackError(err)
		}
	}
	if u.copied != nil {
		return u.copied.ReadAt(p, offset)
	}
	if err := u.readNext(p); err != nil {
		return 0, unpackError(err)
	}
	return len(p), nil
}

func (u *unpacker) readNext(p []byte) (err error) {
	if u.stream == nil {
		u.stream, err = u.entry.Open()
		if err != nil {
			return err
		}
	}
	if _, err := io.ReadFull(u.stream, p); err != nil {
		return err
	}
	u.offset += int64(len(p))
	if u.offset == int64(u.entry.UncompressedSize64) {
		// The checksum is compared at the end.
		_, err = io.Copy(io.Discard, u.stream)
	}
	return err
}

func (u *unpacker) copy() error {
	stream, err := u.entry.Open()
	if err != nil {
		return err
	}
	defer stream.Close()
	u.copied, err = u.stash.Add(stream)
	return err
}

func (u *unpacker) close() {
	if u.stream != nil {
		u.stream.Close()
	}
	u.stash.Close()
}

func unpackError(err error) error {
	// It does not wrap err, since an io.EOF would be taken for the end of the file.
	return fmt.Errorf("it cannot be unpacked (%s); if the zip is damaged, copy or download it again", err.Error())
}
