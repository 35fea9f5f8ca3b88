package replication

import (
	"strings"
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
)

func FuzzPosition(f *testing.F) {
	f.Add("7:1", uint64(1<<40))
	f.Fuzz(func(t *testing.T, text string, lsn uint64) {
		assert.Equal(t, pglogrepl.LSN(lsn), lsnOf(origin{history: text}.at(pglogrepl.LSN(lsn))))
		assert.Zero(t, lsnOf(changelog.Position(text+"x")))
	})
}

func FuzzStandbyNames(f *testing.F) {
	for _, name := range []string{"*", "jetferry", `a", "jetferry`, "x, *"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		names := "FIRST 1 (other, " + postgres.Dialect.Quote(name) + ")"
		assert.True(t, takesForStandby(names, name))
		assert.Equal(t, name == "*" || strings.EqualFold(name, "jetferry"), takesForStandby(names, "jetferry"))
	})
}
