package ddl

import (
	"slices"
	"strings"

	"github.com/jetferry/jetferry/internal/item"
)

// A receipt is what tracking keeps of a create: a hash of the statement, and then one of each part of the table
// that it made, with spaces between. It is empty if a crash came before it was stored.
type receipt string

func shortHash(hash item.Hash) string { return hash.String()[:8] }

func newReceipt(d definition, parts []string) receipt {
	hashes := []string{shortHash(d.digest)}
	for _, part := range parts {
		hashes = append(hashes, shortHash(item.HashText(part)))
	}
	return receipt(strings.Join(hashes, " "))
}

// contradicts reports whether the object is known to come from another statement.
func (r receipt) contradicts(d definition) bool {
	return r != "" && !strings.HasPrefix(string(r), shortHash(d.digest))
}

// added lists the parts that a table is known to have gained since.
func (r receipt) added(parts []string) []string {
	known := strings.Fields(string(r))
	return slices.DeleteFunc(slices.Clone(parts), func(part string) bool {
		return r == "" || slices.Contains(known, shortHash(item.HashText(part)))
	})
}
