package template

import (
	"strings"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/secret"
)

// PublicValues returns the values that a record has for the fields of a URL, without those that may be credentials.
func PublicValues(url string, record item.Object) item.Object {
	values := item.Object{}
	path, query, _ := strings.Cut(url, "?")
	AddPublicValues(values, "", path, record)
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		AddPublicValues(values, name, value, record)
	}
	return values
}

// AddPublicValues is PublicValues for the text of one parameter or header.
func AddPublicValues(values item.Object, name, text string, record item.Object) {
	for _, field := range Parse(text).Fields() {
		value, err := textOf(field, record[field])
		if err == nil && secret.Redact(value) == value && !secret.IsCredential(field) && !secret.IsCredential(name) {
			values[field] = record[field]
		}
	}
}
