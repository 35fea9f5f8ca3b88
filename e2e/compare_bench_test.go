package e2e

import (
	"testing"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// BenchmarkCompare compares a table of mixed types right after its load from MariaDB into PostgreSQL, before the server has any statistics on it.
func BenchmarkCompare(b *testing.B) {
	f, rows := newFigures(b), 500_000 / *shrink
	from := mariaDBOrders(b, rows)
	for b.Loop() {
		p := ordersToPostgres(b, from, sqltest.Postgres(b))
		load := f.run("load", p, counts{"created": rows}, "run")
		f.add("compare-x-load", f.run("compare", p, counts{"equal": rows}, "compare")/load)
	}
}
