package item

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzQuick holds the quick decoder, and Members, to the general one.
func FuzzQuick(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5e+3,true,null],"b\u00e9\"":{"":"é\ud83d\ude00"}} `, `{"a":1,"a":2}`, `[1,]`, `{,}`, `01`, `1.`, `-`, `1e`, "\"\xff\"", "\"\n\"", `"\ud800"`, `[]x`, "1\x00", `"\`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := decodeStrictly([]byte(text))
		q := quick{text: text}
		got, ok := q.value(0)
		require.Equal(t, err == nil, ok && q.ended(), err)

		members := Object{}
		walked := Members(text, func(name, value string) bool {
			members[name], _ = Decode([]byte(value))
			return true
		})
		if err != nil {
			return
		}
		require.Equal(t, want, got)
		if _, isObject := want.(Object); isObject {
			require.True(t, walked)
			require.Equal(t, want, members)
		}
	})
}
