package sqldest

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/postgres"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestVacantGivesTheKeysThatTheCounterMayComeTo(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec("CREATE TABLE r (id "+db.Pick("serial PRIMARY KEY", db.Serial(), db.Serial())+", v text)", "CREATE TABLE plain (id int PRIMARY KEY)",
			"INSERT INTO r (v) VALUES ('a'), ('b')", "INSERT INTO r VALUES (50, 'c')")
		want := map[string][][2]int64{"r": {{51, math.MaxInt64}}, "plain": nil, "missing": nil}
		if db.Dialect == postgres.Dialect {
			want["r"] = append(want["r"], [2]int64{3, 49})
		}
		for table, ranges := range want {
			vacant, err := open(t, db.URL, table).d.Vacant(t.Context())
			require.NoError(t, err)
			assert.Equal(t, ranges, vacant, table)
		}
	})
}
