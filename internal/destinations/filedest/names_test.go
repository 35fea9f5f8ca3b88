package filedest

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestNamesStayReadable(t *testing.T) {
	for id, want := range map[string]string{
		"a b.jpg": "a b.jpg", "é": "é", "100%": "100%", "a%20b": "a%20b", ".htaccess": ".htaccess",
		"../x": "..%2Fx", ".": "%2E", "..": "%2E%2E", "a%2Fb": "a%252Fb", "a\nb": "a%0Ab", ".Jetferry-files": "%2EJetferry-files",
	} {
		name, failure := fileName(template.Parse("{id}"), item.Object{"id": id})
		require.Nil(t, failure)
		assert.Equal(t, want, name)
	}
}

func TestAnyTextIsOneSegmentOfItsOwn(t *testing.T) {
	pieces := []string{".", "/", `\`, "%", "2", "5", "E", "F", "%2E", "%2F", "%25", "\x00", "é", "jetferry", reserved, strings.Repeat("é", 130)}
	owners := map[string]string{}
	rapid.Check(t, func(t *rapid.T) {
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 5), 100, 100).Draw(t, "ids") {
			id := strings.Join(parts, "")
			// A text may also spell the very name that another was given.
			for range 2 {
				name, failure := fileName(template.Parse("{id}"), item.Object{"id": id})
				require.Nil(t, failure)
				require.True(t, fs.ValidPath(name) && name != "." && len(name) <= maxSegment, name)
				require.False(t, strings.ContainsAny(name, "/\\\x00") || strings.HasPrefix(name, reserved), name)
				if owner, taken := owners[name]; taken {
					require.Equal(t, owner, id)
				}
				owners[name], id = id, name
			}
		}
	})
}

func TestLongNamesKeepTheirExtension(t *testing.T) {
	everywhere(t, func(s site) {
		d, long := s.json("out/{id}.json"), strings.Repeat("x", 5000)
		d.write(item.Object{"id": long + "a"})
		d.write(item.Object{"id": long + "b"})
		require.Len(s, s.files(), 2)
		for name := range s.files() {
			assert.Regexp(s, `^out/x+%FF[0-9a-f]{32}\.json$`, name)
		}
	})
}

func TestSlashesAreKeptButLeadNowhereElse(t *testing.T) {
	everywhere(t, func(s site) {
		d := s.json("out/{+id}")
		for _, id := range []string{"../x", "a/../../x", "/x", "a//b", "a/", "./a"} {
			d.rejects(item.Object{"id": id}, "another place")
		}
		d.rejects(item.Object{"id": nil}, "{id} is null")
		d.rejects(item.Object{"id": strings.Repeat("a/", 600) + "b"}, "1,024 bytes")
		d.write(item.Object{"id": "a b/c"})
		assert.Equal(s, map[string]string{"out/a b/c": `{"id":"a b/c"}` + "\n"}, s.files())
	})
}

func TestCanonicalFollowsTheFileSystem(t *testing.T) {
	same := func(s site, a, b string) bool {
		names, err := s.json("out/{id}").d.Canonical(t.Context(), []item.Object{{"id": a}, {"id": b}})
		require.NoError(t, err)
		return names[0] == names[1]
	}
	s := onDisk(t)
	s.put("probe", "")
	// Where case matters, a hard link looks like a file system where it does not.
	_, err := os.Stat(filepath.Join(s.dir, "PROBE"))
	assert.Equal(t, err == nil, same(s, "ab", "AB"))
	if err != nil {
		require.NoError(t, os.Link(filepath.Join(s.dir, "probe"), filepath.Join(s.dir, "PROBE")))
	}
	assert.True(t, same(s, "é", "E\u0301"))
	assert.False(t, same(inS3(t), "ab", "AB"))
}
