package content

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
)

// A reply is a 200 to a download. It must still be checked that it holds the right file, and all of it.
type reply struct {
	*http.Response
	body io.Reader
	// name is the file's name at the destination, and suggested its name at the source.
	name, suggested string
	// asked is the path of the URL before any redirect.
	asked       string
	mediaType   string
	disposition string
	// extensions are those of name, of asked, and of the name that the server suggests.
	extensions []string
}

func newReply(resp *http.Response, target, name string) (*reply, error) {
	asked, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	r := &reply{Response: resp, body: resp.Body, name: name, asked: asked.Path}
	// A header that does not parse is ignored.
	r.mediaType, _, _ = mime.ParseMediaType(resp.Header.Get("Content-Type"))
	disposition, parameters, _ := mime.ParseMediaType(resp.Header.Get("Content-Disposition"))
	r.disposition, r.suggested = disposition, path.Base(cmp.Or(parameters["filename"], asked.Path))
	r.name = cmp.Or(name, r.suggested)
	for _, name := range []string{r.name, asked.Path, parameters["filename"]} {
		r.extensions = append(r.extensions, strings.ToLower(path.Ext(name)))
	}
	return r, nil
}

func (r *reply) reject(format string, args ...any) error {
	return item.Fail(item.Rejected, "content: %s: %s", httpclient.Describe(r.Request), fmt.Sprintf(format, args...))
}

func (r *reply) retry(cause error) error {
	return &connector.Transient{Err: fmt.Errorf("content: %s: %s", httpclient.Describe(r.Request), cause.Error())}
}

// detectsCut reports whether reading the body fails if it is cut off. Otherwise a cut looks like the end.
func (r *reply) detectsCut() bool {
	return r.ContentLength >= 0 || len(r.TransferEncoding) > 0 || r.ProtoMajor >= 2 || r.contentEncoding() == "gzip"
}

// confirmSize makes the body end in an error unless its length equals the size that ask returns.
func (r *reply) confirmSize(ask func() (int64, error)) {
	body, received := r.body, int64(0)
	var end error
	r.body = readerFunc(func(p []byte) (int, error) {
		if end != nil {
			return 0, end
		}
		n, err := body.Read(p)
		received += int64(n)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		size, err := ask()
		switch {
		case err != nil:
			end = err
		case size < 0:
			end = r.reject("the server tells neither the length nor the end of this download, so it may be cut off; to take that risk, set allow_unsized: true")
		case size != received:
			end = r.retry(fmt.Errorf("the download ended after %d of %d bytes", received, size))
		default:
			end = io.EOF
		}
		return n, end
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// compressedExtensions lists, for each Content-Encoding, the extensions of files that are in that format themselves.
var compressedExtensions = map[string][]string{
	"gzip": {".gz", ".tgz", ".svgz"}, "br": {".br"}, "zstd": {".zst", ".tzst"}, "deflate": {".zz"}, "compress": {".z"},
}

// contentEncoding returns the Content-Encoding that must be undone to get the file. It is empty
// if the header describes the file itself, as for a .tar.gz.
func (r *reply) contentEncoding() string {
	encoding := strings.TrimPrefix(strings.ToLower(r.Header.Get("Content-Encoding")), "x-")
	extensions, known := compressedExtensions[encoding]
	byName := slices.ContainsFunc(r.extensions, func(extension string) bool { return slices.Contains(extensions, extension) })
	byType := strings.HasSuffix(r.mediaType, encoding) || strings.HasSuffix(r.mediaType, "tar") && r.extensions[0] != ".tar"
	if !known || byName || byType {
		return ""
	}
	return encoding
}

// decompress undoes a Content-Encoding that we did not ask for. S3 sends one for an object that was uploaded with it.
func (r *reply) decompress() error {
	switch encoding := r.contentEncoding(); {
	case encoding == "" || r.ContentLength == 0:
		return nil
	case encoding != "gzip":
		return r.reject("the server sent Content-Encoding: %s unasked; to store it packed, end the file's name with %s", encoding, compressedExtensions[encoding][0])
	}
	// The connection's own errors are Transient already.
	classify := func(err error) error {
		if _, transient := errors.AsType[*connector.Transient](err); transient || errors.Is(err, context.Canceled) {
			return err
		}
		return r.retry(fmt.Errorf("unpack the reply: %w", err))
	}
	unpacked, err := gzip.NewReader(r.body)
	if err != nil {
		return classify(err)
	}
	r.body = readerFunc(func(p []byte) (int, error) {
		n, err := unpacked.Read(p)
		if err != nil && !errors.Is(err, io.EOF) {
			err = classify(err)
		}
		return n, err
	})
	return nil
}

// pageStart is how much of a reply is looked at.
const pageStart = 64 << 10

var (
	markup        = regexp.MustCompile(`^\x{FEFF}?\s*<`)
	htmlDocument  = regexp.MustCompile(`(?i)^\x{FEFF}?\s*(<\?xml[^>]*>\s*)?<(!doctype\s+)?html`)
	passwordField = regexp.MustCompile(`(?i)<input[^>]+type\s*=\s*["']?password`)
)

// rejectWebPage fails if a web page came in place of the file, as a login page does.
func (r *reply) rejectWebPage() error {
	start, err := io.ReadAll(io.LimitReader(r.body, pageStart))
	if err != nil {
		return err
	}
	r.body = io.MultiReader(bytes.NewReader(start), r.body)
	byName, byURL := mime.TypeByExtension(r.extensions[0]), mime.TypeByExtension(r.extensions[1])
	expected := cmp.Or(byName, byURL)
	if r.disposition == "attachment" || !r.isWebPage(start, expected) {
		return nil
	}
	wanted := strings.Contains(byName, "html") || strings.Contains(byURL, "html")
	redirected := path.Base(r.Request.URL.Path) != path.Base(r.asked)
	switch {
	case redirected && wanted && passwordField.Match(start):
		return r.reject("the download was redirected to this login page, which is not stored as %q; check auth and headers", r.name)
	case redirected && !wanted:
		return r.reject("the download was redirected to this web page, which is not stored as %q; "+
			"if it is a login page, check auth and headers, and if it is the file, end the name with .html", r.name)
	case expected != "" && !wanted:
		return r.reject("the reply is a web page, which is not stored as %q; "+
			"if it is a login page, check auth and headers, and if it is the file, end the name with .html", r.name)
	}
	return nil
}

// isWebPage reports whether a reply is HTML. expected is the media type that the file's name implies.
// The Content-Type alone is not enough, since scripts often send any file as text/html.
func (r *reply) isWebPage(start []byte, expected string) bool {
	declared := strings.Contains(r.mediaType, "html")
	switch {
	case strings.HasSuffix(strings.Split(expected, ";")[0], "xml"):
		return declared && htmlDocument.Match(start)
	case declared:
		return markup.Match(start)
	default:
		// A file of text may hold the source of a page, and some programs export HTML under the type of a spreadsheet.
		binary := expected != "" && !strings.HasPrefix(expected, "text/")
		return binary && r.mediaType != expected && htmlDocument.Match(start)
	}
}
