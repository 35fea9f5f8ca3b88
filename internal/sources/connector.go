package sources

import (
	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A Connector makes sources from one set of settings. They share its connections and its rate.
// It is safe for concurrent use, and building one does no I/O.
type Connector interface {
	// Select fills in the placeholders. Its error blames the values, as for a null in a URL.
	Select(connector.Query) (Reader, error)
	// Close drops idle connections. The Connector stays usable.
	Close()
}

// A Finder is a Connector that may be able to fetch single items.
type Finder interface {
	// Find gives a source of the item with this identity, which is empty if there is none.
	// It reports false if that cannot be asked for.
	Find(id string) (Reader, bool)
}

// Has reports whether a value has the field at the end of path, even if that is null, and gives it.
func Has(v any, path []string) (any, bool) {
	for _, name := range path {
		obj, _ := v.(item.Object)
		var ok bool
		if v, ok = obj[name]; !ok {
			return nil, false
		}
	}
	return v, true
}
