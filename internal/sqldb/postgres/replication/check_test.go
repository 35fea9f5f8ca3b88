package replication_test

import (
	"crypto/rand"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
)

var remedy = regexp.MustCompile(`(?:run|ask for): (.*?)(?: Or have|$)`)

// follow runs the first remedy in a message.
func (s *source) follow(message string) {
	s.t.Helper()
	require.Regexp(s.t, remedy, message)
	s.Exec(remedy.FindStringSubmatch(message)[1])
}

func (s *source) check(tables []changelog.Table) (obstacles, warnings []string) {
	findings, err := s.server.Check(s.t.Context(), s.name, tables)
	require.NoError(s.t, err)
	for _, finding := range findings {
		if finding.Warning {
			warnings = append(warnings, finding.Message)
		} else {
			obstacles = append(obstacles, finding.Message)
		}
	}
	return obstacles, warnings
}

// reachAsNewUser makes jetferry use a role with these attributes, and with defaults that must not matter.
func (s *source) reachAsNewUser(attributes string) {
	password := rand.Text()
	s.Exec("CREATE ROLE " + s.name + " LOGIN PASSWORD '" + password + "' " + attributes + "; ALTER ROLE " + s.name + " SET default_transaction_read_only = on")
	address, err := url.Parse(s.URL)
	require.NoError(s.t, err)
	address.User = url.UserPassword(s.name, password)
	s.reachBy(address.String())
}

func TestCheckNamesEachPrivilegeWithItsRemedy(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable, "CREATE TABLE keyless (id int)",
		"DO $$ BEGIN EXECUTE 'REVOKE EXECUTE ON FUNCTION ' || (SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc WHERE proname = 'pg_logical_emit_message') || ' FROM PUBLIC'; END $$")
	s.Exec(`CREATE ROLE "Owner ` + s.name + `"; ALTER TABLE t OWNER TO "Owner ` + s.name + `"`)
	s.reachAsNewUser("")
	tables := byID("t", "keyless")
	obstacles, warnings := s.check(tables)
	require.Len(t, obstacles, 3)
	assert.Contains(t, strings.Join(warnings, "\n"), "ALTER TABLE public.keyless REPLICA IDENTITY FULL;")
	assert.Contains(t, strings.Join(warnings, "\n"), "ALTER SYSTEM SET max_slot_wal_keep_size")
	_, err := s.server.Open(t.Context(), s.name, tables, "")
	require.ErrorContains(t, err, obstacles[0])
	for _, obstacle := range obstacles {
		s.follow(obstacle)
	}
	obstacles, _ = s.check(tables)
	require.Empty(t, obstacles)
	assert.Empty(t, s.slot("1"))
	assert.Empty(t, s.Rows("TABLE pg_publication"))

	r := s.open("", tables)
	s.Exec("INSERT INTO t VALUES (1)")
	assert.Equal(t, []string{"0+1"}, spell(r.readTo(r.mark(true))))
	require.NoError(t, s.server.Drop(t.Context(), s.name))
	assert.Empty(t, s.Rows("TABLE pg_publication"))
}

func TestADBAMayMakeThePublication(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable, "CREATE TABLE later (id int PRIMARY KEY)")
	s.reachAsNewUser("REPLICATION")
	for _, tables := range [][]changelog.Table{byID("t"), byID("later", "t")} {
		_, err := s.server.Open(t.Context(), s.name, tables, "")
		require.Error(t, err)
		_, statements, found := strings.Cut(err.Error(), "have a DBA run: ")
		require.True(t, found, err)
		s.Exec(statements)
		r := s.open("", tables)
		s.Exec("INSERT INTO " + tables[0].Name + " VALUES (1)")
		assert.Equal(t, []string{"0+1"}, r.changes())
	}
	require.NoError(t, s.server.Drop(t.Context(), s.name))
	assert.Empty(t, s.slot("1"))
	assert.Equal(t, []string{"later", "t"}, s.published())
}

func TestCheckNamesEachSetting(t *testing.T) {
	t.Parallel()
	// A standby starts only with as many senders as its primary had.
	const standby = "postgres --single -F --max_wal_senders=0 postgres < /dev/null; touch standby.signal"
	s := sourceIn(t, ownServer(t, standby, "max_replication_slots=0", "max_wal_senders=0", `synchronous_standby_names=ANY 1 (a, "JetFerry")`))
	obstacles, _ := s.check(byID("t"))
	wanted := []string{"is a standby", "SET wal_level = logical;", "SET max_replication_slots = 4;", "SET synchronous_standby_names", "SET max_wal_senders = 4;"}
	require.Len(t, obstacles, len(wanted))
	for i, want := range wanted {
		assert.Contains(t, obstacles[i], want)
	}
}

func TestCheckWarnsOfASlotThatNobodyReads(t *testing.T) {
	t.Parallel()
	s := newSource(t, plainTable)
	left, err := s.server.Open(t.Context(), "jetferry_left", byID("t"), "")
	require.NoError(t, err)
	left.Close()
	_, warnings := s.check(byID("t"))
	_, statements, found := strings.Cut(warnings[len(warnings)-1], "run in its database: ")
	require.True(t, found, warnings)
	s.Exec(statements)
	assert.Empty(t, s.Rows("SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION SELECT pubname FROM pg_publication"))
}
