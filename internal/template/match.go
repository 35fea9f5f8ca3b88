package template

import "strings"

// Match is the inverse of filling in a template. It gives the text of each field in one way in which
// the template could have become text, and false if there is none. A field's text is still escaped.
func (t Template) Match(text string) (map[string]string, bool) {
	tail, ok := strings.CutPrefix(text, t.Prefix)
	fields := map[string]string{}
	return fields, ok && matchParts(t.parts, tail, fields)
}

func matchParts(parts []part, text string, fields map[string]string) bool {
	if len(parts) == 0 {
		return text == ""
	}
	p := parts[0]
	if value, repeated := fields[p.field]; repeated {
		rest, ok := strings.CutPrefix(text, value+p.after)
		return ok && matchParts(parts[1:], rest, fields)
	}
	for end := 1; end <= len(text) && (p.slashes || text[end-1] != '/'); end++ {
		rest, ok := strings.CutPrefix(text[end:], p.after)
		if !ok {
			continue
		}
		fields[p.field] = text[:end]
		if matchParts(parts[1:], rest, fields) {
			return true
		}
	}
	delete(fields, p.field)
	return false
}
