package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestALiveSourceGivesNoBrokenReferences(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, from *sqltest.DB) {
		to := sqltest.SQLite(t)
		for _, db := range []*sqltest.DB{from, to} {
			db.Exec("CREATE TABLE parents (id integer PRIMARY KEY)", "CREATE TABLE children (parent integer, FOREIGN KEY (parent) REFERENCES parents (id))")
		}
		p := newProject(t, `
database:
	from: ${FROM}
	to: ${TO}
	tables:
		parents: {key: id}
		children: {keyless: true, depends_on: parents}
`, "FROM="+from.URL, "TO="+to.URL)
		addFamily := func(id int) {
			from.Exec("BEGIN", fmt.Sprintf("INSERT INTO parents VALUES (%d)", id), fmt.Sprintf("INSERT INTO children VALUES (%d)", id), "COMMIT")
		}
		addFamily(0)
		proc := p.start("jetferry", "run", "--json")
		for id := 1; !proc.exited(); id++ {
			addFamily(id)
		}
		proc.wait().exits(0)
		parents := sortedRows(to, "SELECT id FROM parents")
		require.NotEmpty(t, parents)
		assert.Equal(t, parents, sortedRows(to, "SELECT parent FROM children"))
	})
}
