package e2e

import (
	"fmt"
	"os/exec"
	"path"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// shopTables has the share of each table in 40 rows.
var shopTables = map[string]int{"customers": 3, "products": 1, "orders": 8, "order_lines": 22, "payments": 6}

// mariaDBShop gives five tables with 12 indexes and 4 foreign keys, and so many rows in all.
func mariaDBShop(b *testing.B, rows int) *sqltest.DB {
	db := sqltest.MariaDB(b)
	db.Exec(`CREATE TABLE customers (id int unsigned AUTO_INCREMENT PRIMARY KEY, email varchar(80) NOT NULL UNIQUE, name varchar(60) NOT NULL,
			born date, active boolean NOT NULL DEFAULT 1, created datetime NOT NULL, KEY (name))`,
		`CREATE TABLE products (id int AUTO_INCREMENT PRIMARY KEY, sku char(12) NOT NULL UNIQUE, title varchar(120) NOT NULL,
			price decimal(10, 2) NOT NULL, weight double, description text)`,
		`CREATE TABLE orders (id bigint AUTO_INCREMENT PRIMARY KEY, customer_id int unsigned NOT NULL, status enum('new', 'paid', 'sent') NOT NULL,
			total decimal(12, 2) NOT NULL, placed datetime(6) NOT NULL, note text, KEY (placed), FOREIGN KEY (customer_id) REFERENCES customers (id))`,
		`CREATE TABLE order_lines (order_id bigint, line smallint, product_id int NOT NULL, quantity int NOT NULL, price decimal(10, 2) NOT NULL,
			PRIMARY KEY (order_id, line), FOREIGN KEY (order_id) REFERENCES orders (id), FOREIGN KEY (product_id) REFERENCES products (id))`,
		`CREATE TABLE payments (id bigint AUTO_INCREMENT PRIMARY KEY, order_id bigint NOT NULL, reference varchar(32) NOT NULL,
			amount decimal(12, 2) NOT NULL, paid datetime NOT NULL, FOREIGN KEY (order_id) REFERENCES orders (id))`)
	size := func(table string) int { return rows / 40 * shopTables[table] }
	fill := func(table, values string) {
		db.Exec(fmt.Sprintf("INSERT INTO %s SELECT %s FROM seq_1_to_%d", table, values, size(table)))
	}
	fill("customers", `seq, concat('person', seq, '@example.com'), concat('Zoë ', seq * 7919 % 100003), '1960-01-01' + INTERVAL seq % 15000 DAY,
		seq % 9 > 0, '2020-01-01' + INTERVAL seq MINUTE`)
	fill("products", "seq, left(md5(seq), 12), concat('Product ', seq), seq % 9973 / 100, seq / 8, repeat(concat(md5(seq), ' '), 1 + seq % 6)")
	fill("orders", fmt.Sprintf(`seq, 1 + seq * 7919 %% %d, 1 + seq %% 3, seq %% 99991 / 100, '2021-01-01' + INTERVAL seq * 1000003 MICROSECOND,
		if(seq %% 5 > 0, NULL, concat('Leave it at number ', seq))`, size("customers")))
	fill("order_lines", fmt.Sprintf("1 + seq DIV 3, 1 + seq %% 3, 1 + seq * 104729 %% %d, 1 + seq %% 7, seq %% 9973 / 100", size("products")))
	fill("payments", "seq, seq, md5(seq), seq % 99991 / 100, '2021-01-02' + INTERVAL seq SECOND")
	return db
}

// BenchmarkWholeDatabase copies a database with its DDL into an empty one, with jetferry and with pgloader.
func BenchmarkWholeDatabase(b *testing.B) {
	if _, err := exec.LookPath("pgloader"); err != nil {
		b.Skip("pgloader is not installed")
	}
	f, from := newFigures(b), mariaDBShop(b, 2_000_000 / *shrink)
	for b.Loop() {
		db := sqltest.Postgres(b)
		p := copyOf(b, from, db)
		rest(db)
		theirs := sqltest.Postgres(b)
		pgloader := f.time("pgloader", func() { p.tool("pgloader", "-D", p.path("pgloader"), from.URL, theirs.URL) })
		rest(theirs)
		first := f.run("first", p, nil, "run")
		f.add("first-x-pgloader", first/pgloader)
		rest(db)
		f.add("compare-x-first", f.run("compare", p, nil, "compare")/first)
		f.run("rerun", p, nil, "run")
		// pgloader writes to the schema that has the name of the source's database.
		for table := range shopTables {
			require.Equal(b, theirs.Rows("SELECT count(*) FROM "+path.Base(from.URL)+"."+table), db.Rows("SELECT count(*) FROM "+table))
		}
		f.run("rollback", p, nil, "rollback", "--all")
		require.Empty(b, objectsOf(db))
	}
}
