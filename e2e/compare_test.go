package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestCompareProvesACopiedDatabaseAndNamesWhatDiffers(t *testing.T) {
	t.Parallel()
	from, to := sqltest.SQLite(t), sqltest.SQLite(t)
	const table = "CREATE TABLE orders (id int PRIMARY KEY, total decimal(8, 2))"
	from.Exec(table, "INSERT INTO orders VALUES (1, 1), (2, 7.5), (3, 3)")
	p := newProject(t, `
database: {from: "${FROM}", to: "${TO}", before: tables.sql, tables: {orders: {key: id}}}
`, "FROM="+from.URL, "TO="+to.URL)
	p.write("tables.sql", table+";")
	p.jetferry("compare").is(3, counts{"missing": 1}, counts{"missing": 3})
	assert.NoDirExists(t, p.path(".jetferry"))
	p.jetferry("run").exits(0)
	p.jetferry("compare").is(0, counts{"equal": 1}, counts{"equal": 3})

	to.Exec("UPDATE orders SET total = 7.25 WHERE id = 2", "UPDATE orders SET id = 77 WHERE id = 3")
	p.jetferry("compare", "orders").is(3, counts{"equal": 1, "different": 1, "missing": 1, "extra": 1})
	assert.Contains(t, p.start("jetferry", "compare", "orders", "--show", "2").wait().exits(3).stdout, `orders: 1 equal, 1 different, 1 missing, 1 extra
  item 2: db {"id":2} is different
    total: source 7.5, stored 7.25
  item 3: db {"id":3} is missing
  1 more; --show names them
`)
	p.jetferry("compare", "odrers").exits(2)
}
