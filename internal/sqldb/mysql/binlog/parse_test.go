package binlog

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
)

var statements = map[string]effect{
	"-- a\n# b\n/* c */ truncate t":          empties,
	"/*!40000 ALTER TABLE t DISABLE KEYS */": redefines,
	"/* GRANT */ UPDATE t SET a = 1":         writes,
	"GRANTED":                                writes,
	"CREATE TABLE u AS SELECT f()":           writesAndRedefines,
	"SET STATEMENT a = 1 FOR DROP TABLE t":   writesAndRedefines,
	"DROP SCHEMA d":                          dropsDatabase,
	"CREATE DEFINER=`a`@`b` TRIGGER x":       harmless,
	"ANALYZE UPDATE t SET a = 1":             writes,
}

func TestEffects(t *testing.T) {
	for statement, want := range statements {
		assert.Equal(t, want, effectOf(statement), statement)
	}
}

func FuzzStatement(f *testing.F) {
	for statement := range statements {
		f.Add(statement, "a`b")
	}
	f.Add("t", "")
	f.Fuzz(func(t *testing.T, text, name string) {
		effectOf(text)
		mentions(text, name)
		if name == "" || !utf8.ValidString(name) || strings.Contains(text, "*/") {
			return
		}
		statement := "/* " + text + " */ TRUNCATE " + mysql.Dialect.Quote(name)
		require.Equal(t, empties, effectOf(statement))
		require.True(t, mentions(strings.ToLower(statement), name))
	})
}

func FuzzPosition(f *testing.F) {
	f.Add("1@1700000000 4 my log.000012")
	f.Fuzz(func(t *testing.T, text string) {
		if at, ok := parsePosition(changelog.Position(text)); ok {
			again, _ := parsePosition(at.text())
			require.Equal(t, at, again)
			require.False(t, at.before(again))
		}
	})
}

func FuzzPacket(f *testing.F) {
	f.Add([]byte("\x00time\x28from-size-end-\x02\x01\x00\x03\x09\xfe\x00\x00\x00\x40\x00\x00\x00\x00\x00"), []byte("more"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var p packet
		for _, data := range [][]byte{first, second} {
			n, err := p.Write(data)
			require.NoError(t, err)
			require.Len(t, data, n)
		}
		if !p.cut {
			require.Equal(t, string(first)+string(second), string(p.data))
		}
	})
}

func TestATrailAnswersForCommitsThatItHasDropped(t *testing.T) {
	var kept trail
	at := func(offset int) position { return position{file: "log.000001", offset: uint64(offset)} }
	for i := 1; i <= 5000; i++ {
		kept.add(at(i))
	}
	assert.True(t, kept.endsBy(4000, at(4000)))
	assert.False(t, kept.endsBy(4001, at(4000)))
	assert.False(t, kept.endsBy(5001, at(9000)))
	assert.True(t, kept.endsBy(1, at(1000)))
	assert.False(t, kept.endsBy(10, at(9)))
}
