package httpsource

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/charset"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/sources/formats"
	"github.com/jetferry/jetferry/internal/spool"
)

// inMemory is the size up to which a reply is kept in memory, and shown to `outcome`.
const inMemory = 8 << 20

// A reply is a response whose body has arrived.
type reply struct {
	*http.Response
	// head is the whole body, or only its start if the body is in file.
	head []byte
	file *spool.File
	size int64
	// empty says that the reply means "no rows".
	empty bool

	format   formats.FileFormat
	encoding charset.Encoding
	// isDocument says that the body is plain JSON. Any other body has an empty envelope.
	isDocument bool
	envelope   *envelope
	// headText is head in UTF-8. It stops at bytes that are not valid in the encoding, and badBytes is the error for those.
	headText []byte
	badBytes error
}

func download(ctx context.Context, client *httpclient.Client, request httpclient.Request) (*reply, error) {
	resp, err := client.Open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	r := &reply{Response: resp, envelope: &envelope{}}
	r.head, err = io.ReadAll(io.LimitReader(resp.Body, inMemory))
	r.size = int64(len(r.head))
	if err != nil || len(r.head) < inMemory || resp.StatusCode/100 != 2 {
		return r, err
	}
	file, err := spool.New()
	if err != nil {
		return nil, err
	}
	r.size, err = io.Copy(spoolWriter{file}, io.MultiReader(bytes.NewReader(r.head), resp.Body))
	if err != nil {
		file.Close()
		return nil, err
	}
	r.head, r.file = bytes.Clone(r.head[:1<<10]), &file
	return r, nil
}

type spoolWriter struct{ file spool.File }

func (w spoolWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, sources.SpoolError(err)
}

// body returns the bytes as they came.
func (r *reply) body() *io.SectionReader {
	if r.file != nil {
		return io.NewSectionReader(r.file, 0, r.size)
	}
	return io.NewSectionReader(bytes.NewReader(r.head), 0, r.size)
}

// text returns the body in UTF-8.
func (r *reply) text() io.Reader {
	if r.file == nil {
		return bytes.NewBuffer(r.headText)
	}
	return r.encoding.NewReader(r.body())
}

// sameDocument reports whether two replies are known to be the same JSON text. other is nil for a page from a resume point.
func (r *reply) sameDocument(other *reply) bool {
	return other != nil && r.isDocument && other.isDocument && r.file == nil && other.file == nil && bytes.Equal(r.headText, other.headText)
}

func (r *reply) links() string { return strings.Join(r.Header.Values("Link"), ", ") }

func (r *reply) close() {
	if r.file != nil {
		r.file.Close()
	}
}

// mediaTypes lists the media types of each format. The first is the one to ask for.
var mediaTypes = map[formats.FileFormat][]string{
	formats.JSON:      {"application/json", "text/json"},
	formats.JSONLines: {"application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines"},
	formats.CSV:       {"text/csv", "application/csv"},
	formats.TSV:       {"text/tab-separated-values"},
	formats.XLSX:      {"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
	formats.XML:       {"application/xml", "text/xml", "application/rss+xml", "application/atom+xml"},
	formats.Parquet:   {"application/vnd.apache.parquet", "application/x-parquet"},
}

func byMediaType(mediaType string) formats.FileFormat {
	for format, names := range mediaTypes {
		if slices.Contains(names, mediaType) {
			return format
		}
	}
	return ""
}

// byName returns the format that a file name or a URL's path implies. A .txt implies none, since it may hold JSON.
func byName(name string) formats.FileFormat {
	if strings.HasSuffix(strings.ToLower(name), ".txt") {
		return ""
	}
	return formats.ByName(name)
}

// accept returns the Accept header, or "" for the client's default, which asks for JSON.
func (s *scan) accept() string {
	path, _, _ := strings.Cut(s.address, "?")
	format := cmp.Or(s.Implied(), byName(path), formats.JSON)
	if format == formats.JSON {
		return ""
	}
	return mediaTypes[format][0] + ", */*;q=0.1"
}

// detectFormat sets a reply's format and encoding, and decodes its head.
func (s *scan) detectFormat(r *reply) {
	mediaType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	_, download, _ := mime.ParseMediaType(r.Header.Get("Content-Disposition"))
	r.format = cmp.Or(s.Implied(), byMediaType(mediaType), byName(download["filename"]), byName(r.Request.URL.Path))
	packed := formats.IsPacked(r.head)
	if r.format == "" && !packed {
		r.format = formats.JSON
	}
	// With settings for tables, go through the file decoder, which refuses them for JSON.
	r.isDocument = r.format == formats.JSON && !packed && s.Columns == nil && s.Nulls == nil && s.Decimal == ""
	r.encoding = s.Encoding
	declaredCharset := params["charset"]
	declaresOther := declaredCharset != "" && !strings.EqualFold(declaredCharset, "utf-8")
	if s.Encoding == (charset.Encoding{}) && !packed && declaresOther && !r.isUTF8() {
		// An unknown charset leaves the bytes to fail as UTF-8.
		_ = r.encoding.UnmarshalText([]byte(declaredCharset))
	}
	text := bytes.NewBuffer(make([]byte, 0, len(r.head)+bytes.MinRead))
	_, r.badBytes = text.ReadFrom(r.encoding.NewReader(bytes.NewReader(r.head)))
	r.headText = text.Bytes()
}

// isUTF8 reports whether the body is UTF-8, which many servers send under a default of ISO-8859-1.
// UTF-16 and ISO-2022 can be valid UTF-8 too, but they have NUL or ESC bytes.
func (r *reply) isUTF8() bool {
	_, err := io.Copy(io.Discard, transform.NewReader(r.body(), encoding.UTF8Validator))
	return err == nil && !bytes.ContainsAny(r.head, "\x00\x1b")
}

// decode reads a reply as a file. Its rows are counted first only if paging needs that.
func (s *scan) decode(ctx context.Context, p *page) (rows sources.Document, err error) {
	if p.size == 0 && (p.format == formats.JSONLines || p.at.Page > 1) {
		return rows, nil
	}
	file := formats.FromSection(p.name, p.body())
	file.Format, file.Encoding = p.format, p.encoding
	rows.Emit = func(emit func(connector.Row) error) error {
		return formats.New(&s.Decoding, s.env).Read(ctx, []formats.File{file}, emit)
	}
	if s.Paginate == nil && p.at.Page == 1 && p.links() == "" && len(p.hints) == 0 {
		return rows, nil
	}
	err = rows.Emit(func(row connector.Row) error {
		rows.Count, rows.Hash = rows.Count+1, rows.Hash.With(rowHash(row))
		return nil
	})
	return rows, err
}
