package compose

import (
	"strings"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// withBytes prepares a value that was taken from a row to be a parameter of a SQL query.
// As text, the base64 of a binary key would match no row.
func withBytes(v any, from connector.Row) any {
	if !strings.Contains(string(from.Types), string(sqldb.ClassBytes)) {
		return v
	}
	return wrapBytes(v, item.Typed{Value: from.Value, Types: from.Types}.Origins())
}

func wrapBytes(v any, origins item.Origins) any {
	switch v := v.(type) {
	case string:
		if name, _ := origins.Of(v); name == string(sqldb.ClassBytes) {
			return connector.Bytes(v)
		}
	case []any:
		parts := make([]any, len(v))
		for i, part := range v {
			parts[i] = wrapBytes(part, origins)
		}
		return parts
	}
	return v
}
