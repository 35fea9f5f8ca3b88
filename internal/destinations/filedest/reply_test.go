package filedest

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/testserver"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestOnlyTheFileItselfIsStored(t *testing.T) {
	const (
		page  = "<!DOCTYPE html>\n<html><body><p>Welcome</p></body></html>"
		login = "\n<html><form><input name=u><INPUT name=p type='password'></form></html>"
		pdf   = "%PDF-1.7 and so on"
		svg   = `<?xml version="1.0"?><svg/>`
	)
	archive := gzipped("a tar file")
	type header = map[string]string
	html := header{"Content-Type": "text/html; charset=utf-8"}
	for what, c := range map[string]struct {
		// The file called name is asked for at path, which may redirect to moved.
		name, path, moved string
		header            header
		body              string
		// stored is the body unless given.
		stored, rejected string
	}{
		"a login page":                        {name: "a.pdf", path: "/a.pdf", moved: "/login", header: html, body: login, rejected: "redirected to this web page"},
		"a sign-on page with no form":         {name: "a.pdf", path: "/7", moved: "/sso.html", header: html, body: page, rejected: "GET /sso.html"},
		"a login page for a name of no type":  {name: "a", path: "/7", moved: "/login", header: html, body: login, rejected: "web page"},
		"a login page with no redirect":       {name: "a.PDF", path: "/7", header: html, body: login, rejected: "is a web page"},
		"a login page at the URL of a PDF":    {name: "a", path: "/a.pdf", header: html, body: login, rejected: "is a web page"},
		"a login page of no declared type":    {name: "a.pdf", path: "/7", moved: "/in", header: header{"Content-Type": "text/plain"}, body: login, rejected: "web page"},
		"a login page for a page":             {name: "a.html", path: "/a.html", moved: "/login", header: html, body: login, rejected: "login page"},
		"a login page for a drawing":          {name: "a.svg", path: "/7", moved: "/login", header: html, body: login, rejected: "web page"},
		"a login page for a workbook":         {name: "a.xlsx", path: "/7", moved: "/login", header: html, body: "<div>Sign in</div>", rejected: "web page"},
		"a page":                              {name: "a.html", path: "/7", header: html, body: page},
		"a page with a form":                  {name: "login.html", path: "/login.html", header: html, body: login},
		"a page under a name of no type":      {name: "a", path: "/about", moved: "/about/", header: html, body: page},
		"a page at a CDN":                     {name: "a.html", path: "/7", moved: "/blobs/f3a9", header: html, body: page},
		"a page that is kept as text":         {name: "a.txt", path: "/a.html", header: html, body: page},
		"text that holds a page":              {name: "a.txt", path: "/7", moved: "/blobs/f3a9", header: header{"Content-Type": "text/plain"}, body: page},
		"a page that is sent as a file":       {name: "a.xls", path: "/7", header: header{"Content-Type": "text/html", "Content-Disposition": "attachment"}, body: page},
		"a page with a spreadsheet's type":    {name: "a.xls", path: "/7", header: header{"Content-Type": "application/vnd.ms-excel"}, body: page},
		"a PDF at a CDN":                      {name: "a.pdf", path: "/7", moved: "/blobs/f3a9", header: header{"Content-Type": "application/pdf"}, body: pdf},
		"a PDF with a script's default type":  {name: "a.pdf", path: "/7", moved: "/get", header: html, body: pdf},
		"a drawing with a script's type":      {name: "a.svg", path: "/7", header: html, body: svg},
		"an archive":                          {name: "a.tar.gz", path: "/7", header: header{"Content-Encoding": "gzip"}, body: archive},
		"an archive by its URL":               {name: "a", path: "/a.tgz", header: header{"Content-Encoding": "x-gzip", "Content-Type": "text/plain"}, body: archive},
		"an archive by its type":              {name: "a", path: "/7", header: header{"Content-Encoding": "gzip", "Content-Type": "application/x-tar"}, body: archive},
		"an archive by the server's name":     {name: "a", path: "/7", header: header{"Content-Encoding": "gzip", "Content-Disposition": "inline; filename=a.gz"}, body: archive},
		"a style sheet that is stored packed": {name: "a.css", path: "/7", header: header{"Content-Encoding": "gzip", "Content-Type": "text/css"}, body: gzipped("p {}"), stored: "p {}"},
		"a packed login page":                 {name: "a.pdf", path: "/7", header: header{"Content-Encoding": "gzip", "Content-Type": "text/html"}, body: gzipped(login), rejected: "web page"},
		"a packing that cannot be undone":     {name: "a.css", path: "/7", header: header{"Content-Encoding": "br"}, body: "?", rejected: "Content-Encoding: br"},
		"an encoding that is no packing":      {name: "a.css", path: "/7", header: header{"Content-Encoding": "UTF-8"}, body: "p {}"},
	} {
		t.Run(what, func(t *testing.T) {
			s := onDisk(t)
			origin := serve(t, func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "identity", r.Header.Get("Accept-Encoding"))
				if c.moved != "" && r.URL.Path != c.moved {
					http.Redirect(w, r, c.moved, http.StatusFound)
					return
				}
				w.Header().Set("Content-Type", "application/octet-stream")
				for name, value := range c.header {
					w.Header().Set(name, value)
				}
				fmt.Fprint(w, c.body)
			})
			d := s.content(fmt.Sprintf(`http: {url: "{+url}", origins: [%q], headers: {Accept-Encoding: gzip}}`, origin))
			record := item.Object{"id": c.name, "url": c.path}
			if c.rejected != "" {
				d.rejects(record, c.rejected)
				assert.Empty(t, s.files())
				return
			}
			d.write(record)
			assert.Equal(t, map[string]string{"out/" + c.name: cmp.Or(c.stored, c.body)}, s.files())
		})
	}
}

// sendUnsized answers as HTTP/1.0 servers do, by closing the connection after the body.
func sendUnsized(t *testing.T, w http.ResponseWriter, headers, body string) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if assert.NoError(t, err) {
		fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n", headers, "\r\n", body)
		_ = conn.Close()
	}
}

func TestADownloadWithNoLengthNeedsAnotherSignOfItsEnd(t *testing.T) {
	const whole = "the whole file"
	var cuts atomic.Int32
	// In HTTP/2 every reply marks its end.
	origin := testserver.StartOn(t, testserver.HTTPS, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sign, fate, _ := strings.Cut(r.URL.Path[1:], "-")
		headers, body := "", whole
		switch {
		case sign == "range" && r.Header.Get("Range") != "":
			w.Header().Set("Content-Range", fmt.Sprint("bytes 0-0/", len(whole)))
			w.WriteHeader(http.StatusPartialContent)
			return
		case sign == "head" && r.Method == http.MethodHead:
			w.Header().Set("Content-Length", strconv.Itoa(len(whole)))
			return
		case sign == "gzip":
			headers, body = "Content-Encoding: gzip\r\n", gzipped(whole)
		}
		if fate == "cut" || fate == "once" && cuts.Add(1) == 1 {
			body = body[:len(body)-5]
		}
		sendUnsized(t, w, headers, body)
	})).URL
	s := onDisk(t)
	d := s.content(fmt.Sprintf(`http: {url: "%s/{id}"}`, origin))
	for _, id := range []string{"range-cut", "head-cut", "gzip-cut"} {
		failure := d.apply(connector.Records.Write, request(item.Object{"id": id})).Failure
		require.NotNil(t, failure, id)
		assert.Equal(t, item.Unavailable, failure.Category, id)
	}
	d.rejects(item.Object{"id": "none-cut"}, "allow_unsized")
	d.rejects(item.Object{"id": "none"}, "allow_unsized")
	assert.Empty(t, s.files())

	for _, id := range []string{"range", "head", "gzip", "range-once"} {
		assert.Equal(t, described(whole), d.write(item.Object{"id": id}), id)
	}
	allowing := s.content(fmt.Sprintf(`http: {url: "%s/{id}", allow_unsized: true}`, origin))
	assert.Equal(t, described(whole), allowing.write(item.Object{"id": "none"}))
}
