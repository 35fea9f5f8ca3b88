package formats

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/suggest"
)

// A workbook is an XLSX file. excelize does not serve here: its row iterator gives a cell either rounded
// by its format or with no type, so that a date cannot be told from a number.
type workbook struct {
	archive  *zip.Reader
	sheets   []sheet
	texts    sharedTexts
	formats  []numberFormat
	date1904 bool
	// uncalculated says that the program that wrote it did not calculate the formulas.
	uncalculated bool
}

type sheet struct {
	name, part string
	hidden     bool
}

func (d *Decoder) readWorkbook(in *input, emit func(connector.Row) error) error {
	book, err := openWorkbook(in)
	if err != nil {
		return workbookError(in.name, err)
	}
	chosen, err := d.chooseSheet(book, in.name)
	if err != nil {
		return err
	}
	rows, err := book.open(chosen, in.name)
	if err != nil {
		return err
	}
	defer rows.Close()
	rows.merges, err = book.mergesOf(chosen)
	if err != nil {
		return workbookError(in.name, err)
	}
	err = d.readTable(rows, in.name, dialect{}, emit)
	if _, lacks := errors.AsType[missingColumnError](err); lacks && len(book.sheets) > 1 {
		return fmt.Errorf("%w. This is the sheet %q; `sheet` may be any of %q", err, chosen.name, book.names())
	}
	return err
}

// workbookError adds the file's name and a remedy.
func workbookError(name string, err error) error {
	if limit, ok := errors.AsType[limitError](err); ok {
		return fmt.Errorf("%s: %w; split the workbook, or save the sheet as CSV", name, limit)
	}
	return fmt.Errorf("%s: not a whole XLSX workbook (%w); save it again as .xlsx, with no password", name, err)
}

func openWorkbook(in *input) (*workbook, error) {
	data, err := in.section()
	if err != nil {
		return nil, err
	}
	directory := &limitedReaderAt{data, maxDirectory}
	archive, err := zip.NewReader(directory, data.Size())
	if err != nil {
		return nil, err
	}
	directory.left = math.MaxInt64
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	book := &workbook{archive: archive}
	return book, book.load()
}

func (b *workbook) load() error {
	top, err := b.relations("")
	if err != nil {
		return err
	}
	parts, err := b.relations(top["officeDocument"])
	if err != nil {
		return err
	}
	err = b.eachElement(top["officeDocument"], func(parent string, element xml.StartElement) {
		switch name := element.Name.Local; {
		case name == "workbookPr" && parent == "workbook":
			b.date1904, _ = strconv.ParseBool(attribute(element, "date1904"))
		case name == "calcPr":
			b.uncalculated, _ = strconv.ParseBool(attribute(element, "fullCalcOnLoad"))
		case name == "sheet" && parent == "sheets":
			state := attribute(element, "state")
			b.sheets = append(b.sheets, sheet{attribute(element, "name"), parts["#"+attribute(element, "id")], state != "" && state != "visible"})
		}
	})
	if name := parts["styles"]; err == nil && name != "" {
		err = b.loadFormats(name)
	}
	if name := parts["sharedStrings"]; err == nil && name != "" {
		err = b.loadTexts(name)
	}
	return err
}

// relations gives the parts that a part refers to. Each is under two keys: the last word of its type, and "#" with its id.
func (b *workbook) relations(part string) (map[string]string, error) {
	dir, name := path.Split(part)
	if len(dir) > maxName {
		return nil, errors.New("the name of a part is too long")
	}
	targets := map[string]string{}
	err := b.eachElement(dir+"_rels/"+name+".rels", func(_ string, element xml.StartElement) {
		if element.Name.Local != "Relationship" || len(targets) > maxRelations {
			return
		}
		target, absolute := strings.CutPrefix(attribute(element, "Target"), "/")
		if !absolute {
			target = path.Join(dir, target)
		}
		targets[path.Base(attribute(element, "Type"))], targets["#"+attribute(element, "Id")] = target, target
	})
	if len(targets) > maxRelations {
		return nil, limitError("the workbook has more parts than the limit of 100,000")
	}
	return targets, err
}

// anySize is the limit of a part that is streamed.
const anySize = math.MaxUint64

// openPart refuses a part of more than limit bytes.
func (b *workbook) openPart(name string, limit uint64) (io.ReadCloser, error) {
	i := slices.IndexFunc(b.archive.File, func(f *zip.File) bool { return strings.EqualFold(strings.ReplaceAll(f.Name, `\`, "/"), name) })
	if i < 0 {
		return nil, fmt.Errorf("it has no part %s", item.Preview(name))
	}
	// archive/zip never unpacks more than the declared size.
	if b.archive.File[i].UncompressedSize64 > limit {
		return nil, limitError(fmt.Sprintf("%s unpacks to more than the limit of %d MiB", name, limit>>20))
	}
	return b.archive.File[i].Open()
}

// readPart calls each for every element of a part of up to limit bytes. each may read the element to its end.
func (b *workbook) readPart(name string, limit uint64, each func(*part, xml.StartElement) error) error {
	r, err := b.openPart(name, limit)
	if err != nil {
		return err
	}
	p := newPart(r)
	defer p.Close()
	for {
		element, err := p.nextElement()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = each(p, element)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
}

// eachElement reads one of the small parts that describe the workbook.
func (b *workbook) eachElement(name string, each func(parent string, element xml.StartElement)) error {
	count := 0
	return b.readPart(name, maxSmallPart, func(p *part, element xml.StartElement) error {
		count++
		if count > maxElements {
			return limitError(name + " has more elements than the limit of 2 million")
		}
		each(p.parent(), element)
		return nil
	})
}

// names lists the sheets for a message.
func (b *workbook) names() []string {
	names := make([]string, min(len(b.sheets), 100))
	for i, sheet := range b.sheets[:len(names)] {
		names[i] = item.Shorten(sheet.name, 60)
	}
	return names
}

// chooseSheet gives the named sheet, or else the first visible one that has any of the required columns.
func (d *Decoder) chooseSheet(book *workbook, file string) (sheet, error) {
	if d.Sheet != "" {
		i := slices.IndexFunc(book.sheets, func(other sheet) bool { return strings.EqualFold(other.name, d.Sheet) })
		if i < 0 {
			return sheet{}, fmt.Errorf("%s has no sheet %q; did you mean %q? The sheets are %q", file, d.Sheet, suggest.Nearest(d.Sheet, book.names()), book.names())
		}
		return book.sheets[i], nil
	}
	var chosen *sheet
	var best header
	for _, candidate := range book.sheets {
		if candidate.hidden {
			continue
		}
		rows, err := book.open(candidate, file)
		if err != nil {
			return sheet{}, err
		}
		h, err := d.findHeader(rows)
		_ = rows.Close()
		switch {
		case errors.Is(err, io.EOF):
		case err != nil:
			return sheet{}, err
		case chosen == nil || best.matched == 0 && h.matched > 0:
			chosen, best = &candidate, h
		case d.Headerless(), h.matched == len(d.wanted.required) && sameNames(h.cells, best.cells):
			// With a sheet for each month, reading only the first would silently leave out the others.
			return sheet{}, fmt.Errorf("%s: the sheets %q and %q have the same columns; set `sheet` to the one to read", file, chosen.name, candidate.name)
		}
	}
	if chosen == nil {
		return sheet{}, d.noHeader(file)
	}
	return *chosen, nil
}
