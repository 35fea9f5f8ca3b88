package jetferry_test

import (
	"strings"

	"github.com/jetferry/jetferry"
)

// With this program, a map can say `slug: (.title | slug("-"))`.
func ExampleFunction() {
	slug := func(title, separator string) string {
		return strings.Join(strings.Fields(strings.ToLower(title)), separator)
	}
	jetferry.Main(jetferry.Function("slug", "v1", slug))
}
