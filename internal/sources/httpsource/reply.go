package httpsource

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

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

func (r *reply) links() string { return strings.Join(r.Header.Values("Link"), ", ") }

func (r *reply) close() {
	if r.file != nil {
		r.file.Close()
	}
}
