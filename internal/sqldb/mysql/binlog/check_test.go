package binlog_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

var remedy = regexp.MustCompile(`(?:run|ask for): (.*?);`)

// fix runs the statement of each finding.
func (db *database) fix(findings []changelog.Finding) {
	for _, finding := range findings {
		require.Regexp(db.t, remedy, finding.Message)
		db.Exec(remedy.FindStringSubmatch(finding.Message)[1])
	}
}

func TestCheckGivesTheGrantsThatAreMissing(t *testing.T) {
	shared(t, func(t *testing.T, db *database) {
		user := db.user("127.0.0.1", "")
		db.Exec("CREATE TABLE parent (id int PRIMARY KEY)", "CREATE TABLE t (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)",
			"GRANT SELECT ON t TO "+db.name+"@'127.0.0.1'")
		findings := user.check("t")
		require.Len(t, findings, 3)
		require.Contains(t, findings[0].Message, "REPLICATION SLAVE")
		require.Contains(t, findings[1].Message, db.either("REPLICATION CLIENT", "BINLOG MONITOR"))
		require.Contains(t, findings[2].Message, "GRANT SELECT ON `"+db.name+"`.`parent`")
		_, err := dialects.LogOf(user.target()).Open(t.Context(), "test", wanted("t"), "")
		require.ErrorContains(t, err, findings[0].Message)

		db.fix(findings)
		f := user.follow("t")
		db.Exec("INSERT INTO parent VALUES (1)", "INSERT INTO t VALUES (1)", "DELETE FROM parent")
		f.expect("0+1 0*")
	})
}

func TestCheckGivesTheSettingsThatAreWrong(t *testing.T) {
	alone(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY)")
		f := db.follow("t")
		db.setGlobal("binlog_format", "MIXED")
		db.setGlobal("binlog_row_image", "MINIMAL")
		db.setGlobal("binlog_expire_logs_seconds", "3600")
		warnings := []bool{false, true, true}
		if !db.mariaDB {
			db.setGlobal("binlog_order_commits", "OFF")
			warnings = []bool{false, true, false, true}
			_, err := f.Mark(t.Context(), false)
			require.ErrorIs(t, err, changelog.ErrReopen)
		}
		findings := db.check("t")
		require.Len(t, findings, len(warnings))
		for i, finding := range findings {
			require.Equal(t, warnings[i], finding.Warning, finding.Message)
		}
		require.Equal(t, findings, db.check("t"), "Check changes nothing")
		db.fix(findings)
		require.Empty(t, db.check("t"))
	})
}

func TestCheckOnAServerWithNoLog(t *testing.T) {
	t.Parallel()
	db := &database{DB: sqltest.MariaDB(t), t: t}
	findings := db.check()
	require.Len(t, findings, 2)
	require.Contains(t, findings[0].Message, "log_bin is OFF")
	require.Contains(t, findings[1].Message, "SET GLOBAL binlog_format = ROW;")
}

func TestCheckRefusesAReplicaThatDoesNotLog(t *testing.T) {
	db := &database{DB: sqltest.LoggedMariaDB(t), t: t}
	// It is never started.
	db.Exec("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = " + db.target().URL.Port())
	defer db.Exec("RESET SLAVE ALL")
	findings := db.check()
	require.Len(t, findings, 1)
	require.Contains(t, findings[0].Message, "log_slave_updates")
}
