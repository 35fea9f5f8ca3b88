package item

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOriginsTellEqualStringsApart(t *testing.T) {
	for _, padding := range []string{"", strings.Repeat("x", maxShared)} {
		v, err := Decode([]byte(`{"a":"AP8Q","b":"AP8Q","c":"AP8Q","doc":["AP8Q"],"list":[["AP8Q"]],"rows":[{"a":"AP8Q"},{"a":"AP8Q"}],"z":"` + padding + `"}`))
		require.NoError(t, err)
		rows := ListTypes([]Types{TypesOf(map[string]string{"a": "uuid"}), ""})
		types := TypesOf(map[string]string{"a": "bytes", "b": "text", "doc": "json", "list": "date[]", "rows": "text"}).With("rows", rows)
		assert.Equal(t, []string{"bytes", "date", "json", "text", "uuid"}, types.Names())

		origins := Typed{v, types}.Origins()
		assert.Equal(t, Types(`{"a":"bytes","b":"text","list":[["date"]],"rows":[{"a":"uuid"},null]}`), Typed{v, types}.Parts().TypesIn(maps.Clone(v.(Object))))
		_, own := origins.Of(v.(Object)["c"].(string))
		assert.True(t, own)
		_, own = origins.Of(strings.Clone("AP8Q"))
		assert.False(t, own)
	}
}

func TestAFieldThatIsSetLosesItsType(t *testing.T) {
	assert.Equal(t, Types(`{}`), TypesOf(map[string]string{`a"`: "bytes"}).With(`a"`, ""))
	assert.Equal(t, Types(""), Types("").With("a", ""))
}

// Go keeps one copy of each string of one byte, so these could have had one address.
func TestOriginsTellOneByteStringsApartInALongItem(t *testing.T) {
	v, err := Decode([]byte(`{"a":"5","b":"5","z":"` + strings.Repeat("x", maxShared) + `"}`))
	require.NoError(t, err)
	types := TypesOf(map[string]string{"a": "decimal", "b": "text"})
	assert.Equal(t, types, Typed{v, types}.Parts().TypesIn(maps.Clone(v.(Object))))
}
