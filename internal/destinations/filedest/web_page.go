package filedest

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"path"
	"regexp"
	"strings"
)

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
