package httpdest

import (
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/httpclient"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

// checkHeaders validates the headers of one operation.
func checkHeaders(headers map[string]string, format BodyFormat) error {
	for name := range headers {
		canonical := http.CanonicalHeaderKey(name)
		automatic := slices.Contains([]string{"Host", "Content-Length", "Transfer-Encoding", "Accept-Encoding"}, canonical)
		if automatic || canonical == "Content-Type" && format == MultipartBody {
			return connector.BadSetting("headers", "has %s, which jetferry sets for this request; remove it", name)
		}
	}
	return httpclient.CheckHeaderTemplates(headers)
}

// fieldsOf lists the fields that some headers take.
func fieldsOf(headers map[string]string) (fields []string) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		fields = template.Parse(headers[name]).Fields(fields...)
	}
	return fields
}

// fillHeaders returns an operation's headers with these fields in them, or nil if it has none.
func fillHeaders(operation string, headers map[string]string, fields item.Object) (http.Header, error) {
	if len(headers) == 0 {
		return nil, nil
	}
	filled := http.Header{}
	for name, text := range headers {
		value, err := template.FillHeader(text, fields)
		if err != nil {
			return nil, item.Fail(item.Mapping, "%s.headers.%s: %v", operation, name, err)
		}
		filled.Set(name, value)
	}
	if disposition := filled.Get("Content-Disposition"); disposition != "" {
		filled.Set("Content-Disposition", withEncodedName(disposition))
	}
	return filled, nil
}

// withEncodedName adds filename* to a Content-Disposition whose file name is not ASCII. Some servers
// read only filename, as UTF-8. Others take its bytes for Latin-1, but prefer filename*.
func withEncodedName(disposition string) string {
	_, parameters, _ := mime.ParseMediaType(disposition)
	name := parameters["filename"]
	if utf8.RuneCountInString(name) == len(name) || strings.Contains(strings.ToLower(disposition), "filename*=") {
		return disposition
	}
	return disposition + "; filename*=UTF-8''" + template.EscapeURL(name)
}

// setOwnHeader sets a header over the destination's, unless the operation has one of that name.
func setOwnHeader(r *httpclient.Request, name, value string) {
	if r.Own == nil {
		r.Own = http.Header{}
	}
	if r.Own.Get(name) == "" {
		r.Own.Set(name, value)
	}
}
