package httpsource

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

const parameter = `\s*;\s*([^\s;,="<>]*)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^\s;,"]*))?`

var (
	linkValue = regexp.MustCompile(`^[\s,]*<([^>]*)>((?:` + parameter + `)*)\s*(?:,|$)`)
	linkParam = regexp.MustCompile(parameter)
)

// findNext gives the target of the rel="next" link in a Link header (RFC 8288).
func findNext(header string) (target string, found bool, err error) {
	for {
		m := linkValue.FindStringSubmatch(header)
		if m == nil {
			break
		}
		for _, param := range linkParam.FindAllStringSubmatch(m[2], -1) {
			relations := strings.Fields(strings.ToLower(strings.Trim(param[2], `"'`)))
			if strings.EqualFold(param[1], "rel") && slices.Contains(relations, "next") {
				return m[1], true, nil
			}
		}
		header = header[len(m[0]):]
	}
	// Ignoring it would pass the first page off as the whole source.
	if strings.Contains(strings.ToLower(header), "next") {
		return "", false, errors.New(`the Link header mentions a next page but is not of the form <URL>; rel="next"`)
	}
	return "", false, nil
}
