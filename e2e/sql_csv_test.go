package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestCellsThatADatabaseWouldMisreadFail(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		db.Exec(db.Pick("CREATE EXTENSION citext", "DO 0", "SELECT 0"),
			"CREATE TABLE stock (id "+db.Pick("citext", "varchar(9) COLLATE utf8mb4_general_ci", "text COLLATE NOCASE")+" PRIMARY KEY, count int, day date)")
		p := newProject(t, `
migrations:
	m:
		source: {file: {path: stock.csv}}
		identity: .id
		destinations: {db: {sql: {url: "${DB}", table: stock}}}
`, "DB="+db.URL)
		p.write("stock.csv", "id;count;day\nab;1;2024-04-03\nAB;2;2024-04-03\nc;1.000;2024-04-03\nd;4;03/04/2024\n")
		p.jetferry("run").is(3, counts{"created": 1, "failed": 3})
		assert.Equal(t, []string{"ab|1"}, db.Rows("SELECT id, count FROM stock"))
		for id, cause := range map[string]string{"AB": "collision", "c": "thousands", "d": "order of day and month"} {
			failed := p.items("m", "--only", "failed", "--id", id)
			require.Len(t, failed, 1)
			assert.Contains(t, failed[0].Error.Category+failed[0].Error.Message, cause)
		}
	})
}
