// Command custom is jetferry with a source, a destination and a jq function of its own.
package main

import (
	"strings"
	"unicode"

	"github.com/jetferry/jetferry"
)

func main() {
	jetferry.Main(
		jetferry.Source("vcard", newAddressBook),
		jetferry.Destination("bolt", newBolt),
		jetferry.Function("slug", "v1", slug),
	)
}

// slug turns "Ada Lovelace" into "ada-lovelace".
func slug(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.ToLower(strings.Join(words, "-"))
}
