package item

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/require"
)

// FuzzDecodeAgreesWithTheLibraries holds Decode to the libraries, for short texts and for those too long to share their memory.
func FuzzDecodeAgreesWithTheLibraries(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5e+3,true,null],"b\u00e9\"":{"":"é\ud83d\ude00"}} `, `{"a":1,"a":2}`, `[1,]`, `{,}`, `{1:2}`, `{"a"}`, `[}`,
		`01`, `1.`, `-`, `1e`, "\"\xff\"", "\"\n\"", `"\ud800"`, `[]x`, "1\x00", `"\`, ``,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > MaxDepth {
			t.Skip("the libraries allow deeper values")
		}
		var want any
		library := json.NewDecoder(strings.NewReader(text))
		library.UseNumber()
		valid := jsontext.Value(text).IsValid() && library.Decode(&want) == nil
		for _, padding := range []int{0, maxShared} {
			got, err := Decode([]byte(strings.Repeat(" ", padding) + text))
			require.Equal(t, valid, err == nil, err)
			require.Equal(t, want, got)
		}
	})
}
