package item

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

// Few characters, so that texts which differ only in how they are split or escaped do meet.
var texts = rapid.OneOf(rapid.StringOfN(rapid.RuneFrom([]rune(`1a.,"[]\ *>=é/`)), 1, 4, -1), rapid.StringN(1, 80, -1))

var numbers = rapid.StringMatching(`-?(0|[1-9][01]{0,20})(\.[01]{1,4})?([eE][+-]?[0-9]{1,2})?`)

func values(depth int) *rapid.Generator[any] {
	choices := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), texts.AsAny(),
		rapid.Map(numbers, func(s string) any { return json.Number(s) }),
	}
	if depth > 0 {
		choices = append(choices, rapid.SliceOfN(values(depth-1), 0, 3).AsAny(), rapid.MapOfN(texts, values(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(choices...)
}

func exact(number string) string {
	r, _ := new(big.Rat).SetString(number)
	return r.String()
}

// spell writes a value with its names in a drawn order and its numbers respelled.
func spell(t *rapid.T, v any) string {
	var parts []string
	switch v := v.(type) {
	case json.Number:
		mantissa, exponent, _ := strings.Cut(strings.ToLower(string(v)), "e")
		if !strings.Contains(mantissa, ".") {
			mantissa += ".0"
		}
		return mantissa + "00E" + exponent + strings.Repeat("0", max(1-len(exponent), 0))
	case []any:
		for _, element := range v {
			parts = append(parts, spell(t, element))
		}
		return "[ " + strings.Join(parts, " , ") + "]"
	case Object:
		var names []string
		for name := range v {
			names = append(names, name)
		}
		slices.Sort(names)
		for _, name := range rapid.Permutation(names).Draw(t, "order") {
			parts = append(parts, spell(t, name)+":"+spell(t, v[name]))
		}
		return "{" + strings.Join(parts, ",\n") + "}"
	}
	text, _ := json.Marshal(v)
	return string(text)
}

// meaning is an independent canonical form.
func meaning(v any) string {
	switch v := v.(type) {
	case json.Number:
		return exact(string(v))
	case []any:
		out := "["
		for _, element := range v {
			out += meaning(element) + ","
		}
		return out + "]"
	case Object:
		members := map[string]string{}
		for name, value := range v {
			members[name] = meaning(value)
		}
		return fmt.Sprintf("%q", members)
	}
	return fmt.Sprintf("%#v", v)
}

func hashOf(t require.TestingT, v any) Hash {
	h, err := HashOf(v)
	require.NoError(t, err)
	return h
}

func TestAHashIgnoresSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := values(3).Draw(t, "value")
		respelled, err := Decode([]byte(spell(t, v)))
		require.NoError(t, err)
		require.Equal(t, hashOf(t, v), hashOf(t, respelled))
	})
}

func TestHashesAreEqualExactlyForEqualValues(t *testing.T) {
	meanings, hashes := map[Hash]string{}, map[string]Hash{}
	rapid.Check(t, func(t *rapid.T) {
		v := values(2).Draw(t, "value")
		h, m := hashOf(t, v), meaning(v)
		if known, ok := meanings[h]; ok {
			require.Equal(t, known, m)
		}
		if known, ok := hashes[m]; ok {
			require.Equal(t, known, h)
		}
		meanings[h], hashes[m] = m, h
	})
}

func TestARowHasherGivesWhatHashOfDoes(t *testing.T) {
	var hasher RowHasher
	rows := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "é", "\xff"}), rapid.OneOf(values(2), rapid.Just[any]("\xff")))
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.OneOf(rows.AsAny(), values(1)).Draw(t, "v")
		want, wantErr := HashOf(v)
		got, err := hasher.Hash(v)
		require.Equal(t, want, got)
		require.Equal(t, wantErr == nil, err == nil)
		if row, isObject := v.(Object); isObject && err == nil {
			members := hasher.Members()
			require.Len(t, members.Names, len(row))
			require.True(t, slices.IsSorted(members.Names))
			for i, name := range members.Names {
				require.Equal(t, hashOf(t, row[name]), members.Hashes[i])
			}
		}
	})
}

func TestACanonicalNumberKeepsItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := numbers.Draw(t, "number")
		require.Equal(t, exact(n), exact(canonicalNumber(n)))
		require.Equal(t, canonicalNumber(n), canonicalNumber(canonicalNumber(n)))
	})
	assert.Equal(t, "1e999999999", canonicalNumber("10e999999998"))
}

// Tracking stores these hashes, so a change would make every item look changed and every record edited.
func TestHashesAreStable(t *testing.T) {
	assert.Equal(t, "32cd4804da07e7f2085fe76e6abf24f8", hashOf(t, Object{"é": "<\n", "a": []any{1.0, json.Number("5e-1"), nil}}).String())
	assert.Equal(t, "99aa06d3014798d86001c324468d497f", HashText("").String())
}

func TestIdentitiesAndTokensAreOneToOne(t *testing.T) {
	owners := map[string]string{}
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.OneOf(texts.AsAny(), rapid.SliceOfN(texts.AsAny(), 1, 3).AsAny()).Draw(t, "identity")
		id, err := NewIdentity(v)
		require.NoError(t, err)
		token := id.Token()
		require.Regexp(t, `^([A-Za-z0-9_-]{1,64}|=[0-9a-f]{32})$`, token)
		if owner, taken := owners[token]; taken {
			require.Equal(t, owner, meaning(v))
		}
		owners[token] = meaning(v)

		stored, err := json.Marshal(id)
		require.NoError(t, err)
		var read Identity
		require.NoError(t, json.Unmarshal(stored, &read))
		typed, err := ParseIdentity(string(id))
		require.NoError(t, err)
		require.Equal(t, []Identity{id, id}, []Identity{read, typed})
	})
}

func TestWhatIsAnIdentity(t *testing.T) {
	for _, seven := range []any{7, 7.0, "7", json.Number("7.00"), json.Number("70e-1"), big.NewInt(7)} {
		id, err := NewIdentity(seven)
		require.NoError(t, err)
		assert.Equal(t, "7", id.Token())
	}
	for _, bad := range []any{nil, "", true, Object{}, []any{}, []any{"a", nil}, []any{[]any{"a"}}, math.NaN(), "\xff", strings.Repeat("x", 1<<17)} {
		_, err := NewIdentity(bad)
		assert.Error(t, err, "%.20v", bad)
	}
}

func TestWhatWouldChangeSilentlyIsRefused(t *testing.T) {
	for _, text := range []string{``, `{"a":1,"a":2}`, "\"\xff\"", `"\ud800"`, `1 2`, `[1,]`, `{"a"`, strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1)} {
		_, err := Decode([]byte(text))
		assert.Error(t, err, "%.20s", text)
	}
	for _, v := range []any{math.Inf(1), "\xff", []any{math.NaN()}} {
		_, err := Encode(v)
		assert.Error(t, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"a":[1.50,-0,1e400,"é\u00e9",null,true],"b":{}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := Decode(data)
		if err != nil {
			return
		}
		require.True(t, json.Valid(data))
		encoded, err := Encode(v)
		require.NoError(t, err)
		again, err := Decode(encoded)
		require.NoError(t, err)
		require.Equal(t, v, again)
		require.Equal(t, hashOf(t, v), hashOf(t, again))
	})
}
