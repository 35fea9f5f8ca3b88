package httpsource

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sources"
	"github.com/jetferry/jetferry/internal/spool"
)

// inMemory is the size up to which a reply is kept in memory, and shown to `outcome`.
const inMemory = 8 << 20

// A reply is a response whose body has arrived.
type reply struct {
	*http.Response
	// head is the body, or the start of one that is in file.
	head []byte
	file *spool.File
	// empty marks a reply that stands for no rows.
	empty bool
}

func download(ctx context.Context, client *httpclient.Client, request httpclient.Request) (*reply, error) {
	resp, err := client.Open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	r := &reply{Response: resp}
	body := transform.NewReader(resp.Body, unicode.BOMOverride(transform.Nop))
	if r.head, err = io.ReadAll(io.LimitReader(body, inMemory)); err != nil || len(r.head) < inMemory || resp.StatusCode/100 != 2 {
		return r, err
	}
	file, err := spool.New()
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(spoolWriter{file}, io.MultiReader(bytes.NewReader(r.head), body)); err != nil {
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

func (r *reply) open() io.Reader {
	if r.file != nil {
		return r.file.Reader()
	}
	return bytes.NewBuffer(r.head)
}

func (r *reply) close() {
	if r.file != nil {
		r.file.Close()
	}
}

// complaint gives the first entry of the reply's top-level `errors`, as GraphQL has them.
// What is wrong with the JSON itself is left for the reader of the rows to report.
func (r *reply) complaint() (string, bool) {
	dec := jsontext.NewDecoder(r.open(), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return "", false
	}
	for dec.PeekKind() == '"' {
		if name, err := dec.ReadToken(); err != nil || name.String() != "errors" || dec.PeekKind() != '[' {
			if errors.Join(err, dec.SkipValue()) != nil {
				break
			}
			continue
		}
		if _, err := dec.ReadToken(); err != nil || dec.PeekKind() == ']' {
			break
		}
		raw, _ := dec.ReadValue()
		first, _ := item.Decode(raw)
		if message, _ := sources.Has(first, []string{"message"}); message != nil {
			first = message
		}
		if text, ok := first.(string); ok {
			return item.Shorten(text, 300), true
		}
		return item.Shorten(string(raw), 300), true
	}
	return "", false
}
