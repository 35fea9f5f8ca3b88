package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func chinook(t *testing.T) *sqltest.DB {
	if os.Getenv("CHINOOK_DIR") == "" {
		t.Skip("CHINOOK_DIR does not name a folder with chinook.sqlite")
	}
	return sqltest.SQLiteCopy(t, filepath.Join(os.Getenv("CHINOOK_DIR"), "chinook.sqlite"))
}

// shop is Chinook under other names. Each entry is a source table, a table, its columns and a map.
var shop = [][4]string{
	{"Artist", "performers", "name text", "name: .Name"},
	{"Album", "releases", "title text, performer bigint NOT NULL REFERENCES performers", `title: .Title, performer: ref("performers"; .ArtistId)`},
	{"Genre", "styles", "name text", "name: .Name"},
	{"MediaType", "formats", "name text", "name: .Name"},
	{"Track", "songs", "name text, price numeric(10, 2), release bigint REFERENCES releases, style bigint REFERENCES styles, format bigint NOT NULL REFERENCES formats",
		`name: .Name, price: .UnitPrice, release: ref("releases"; .AlbumId), style: ref("styles"; .GenreId), format: ref("formats"; .MediaTypeId)`},
	{"Playlist", "mixes", "name text", "name: .Name"},
	{"PlaylistTrack", "mix_songs", "mix bigint REFERENCES mixes, song bigint REFERENCES songs, PRIMARY KEY (mix, song)", `mix: ref("mixes"; .PlaylistId), song: ref("songs"; .TrackId)`},
	{"Employee", "staff", "email text, hired date, manager bigint REFERENCES staff", `email: .Email, hired: .HireDate[:10], manager: ref("staff"; .ReportsTo)`},
	{"Customer", "clients", "email text, contact bigint REFERENCES staff", `email: .Email, contact: ref("staff"; .SupportRepId)`},
	{"Invoice", "bills", "total numeric(10, 2), client bigint NOT NULL REFERENCES clients", `total: .Total, client: ref("clients"; .CustomerId)`},
	{"InvoiceLine", "bill_lines", "amount numeric(10, 2), bill bigint NOT NULL REFERENCES bills, song bigint NOT NULL REFERENCES songs",
		`amount: decimal_mul(.UnitPrice; .Quantity), bill: ref("bills"; .InvoiceId), song: ref("songs"; .TrackId)`},
}

func TestAllOfChinookWithGeneratedKeysAndKilledProcessors(t *testing.T) {
	t.Parallel()
	source, db := chinook(t), sqltest.Postgres(t)
	definition, sizes := "migrations:\n", []string{}
	for _, table := range shop {
		identity, key, columns := "."+table[0]+"Id", "id", "id bigint GENERATED ALWAYS AS IDENTITY (START 5000) PRIMARY KEY, "+table[2]
		if table[0] == "PlaylistTrack" {
			identity, key, columns = "[.PlaylistId, .TrackId]", "mix, song", table[2]
		}
		db.Exec(fmt.Sprintf("CREATE TABLE %s (%s)", table[1], columns))
		definition += fmt.Sprintf("\t%s:\n\t\tsource: {sql: {url: %q, table: %s}}\n\t\tidentity: '%s'\n", table[1], source.URL, table[0], identity)
		definition += fmt.Sprintf("\t\tdestinations: {db: {map: '{%s}', key: [%s], sql: {url: %q, table: %s, generated: %t}}}\n", table[3], key, db.URL, table[1], key == "id")
		sizes = append(sizes, "(SELECT count(*) FROM "+table[1]+")")
	}
	db.Exec("CREATE INDEX ON mix_songs (song)", "CREATE INDEX ON bill_lines (song)", "CREATE INDEX ON bill_lines (bill)")
	rows := func() string { return db.Rows("SELECT " + strings.Join(sizes, " + "))[0] }
	p := newProject(t, definition, "JETFERRY_LEASE=5s")
	p.onNATS()

	p.serve("processor")
	doomed, discoverer := p.serve("processor"), p.discoverer()
	for _, table := range []string{"releases", "songs", "mix_songs"} {
		await(t, "rows in "+table, func() bool { return discoverer.exited() || len(db.Rows("SELECT 1 FROM "+table+" LIMIT 1")) > 0 })
		doomed.kill()
		doomed = p.start("processor")
	}
	created := 0
	for _, c := range discoverer.wait().exits(0).summary() {
		created += c["created"]
	}
	require.Equal(t, 15607, created)
	require.Equal(t, "15607", rows())

	totals := source.Rows("SELECT Email, printf('%.2f', sum(Total)) FROM Invoice JOIN Customer USING (CustomerId) GROUP BY 1")
	assert.ElementsMatch(t, totals, db.Rows("SELECT email, sum(total) FROM bills JOIN clients c ON c.id = client GROUP BY 1"))
	assert.ElementsMatch(t, totals, db.Rows("SELECT email, sum(amount) FROM bill_lines JOIN bills b ON b.id = bill JOIN clients c ON c.id = client GROUP BY 1"))
	assert.ElementsMatch(t, source.Rows("SELECT e.Email, m.Email FROM Employee e LEFT JOIN Employee m ON m.EmployeeId = e.ReportsTo"),
		db.Rows("SELECT e.email, m.email FROM staff e LEFT JOIN staff m ON m.id = e.manager"))

	p.jetferry("rollback", "--all").exits(0)
	assert.Equal(t, "0", rows())
}
