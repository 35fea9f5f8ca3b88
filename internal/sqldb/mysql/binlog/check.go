package binlog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
)

// shortRetention is too little for a first copy, or for a follower that is down over a night.
const shortRetention = 24 * time.Hour

// settings are a server's variables, by their names in lower case.
type settings map[string]string

const showSettings = `SHOW GLOBAL VARIABLES WHERE variable_name IN ('version', 'server_id', 'server_uuid', 'hostname', 'port', 'datadir',
	'log_bin', 'binlog_format', 'binlog_row_image', 'binlog_order_commits', 'log_slave_updates', 'log_replica_updates', 'wsrep_on',
	'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'lower_case_table_names')`

func readSettings(ctx context.Context, conn sqldb.Conn) (settings, error) {
	rows, err := sqldb.QueryText(ctx, conn, showSettings)
	if err != nil {
		return nil, err
	}
	// The URL may set this one.
	mode, err := sqldb.QueryText(ctx, conn, "SELECT 'sql_mode', @@sql_mode")
	return settingsOf(append(rows, mode...)), err
}

func settingsOf(rows []sqldb.TextRow) settings {
	s := settings{}
	for _, r := range rows {
		s[strings.ToLower(r[0])] = r[1]
	}
	return s
}

func (s settings) mariaDB() bool { return strings.Contains(s["version"], "MariaDB") }

func (s settings) pick(forMySQL, forMariaDB string) string {
	if s.mariaDB() {
		return forMariaDB
	}
	return forMySQL
}

// identity tells the server from others. MariaDB has no UUID, and its server_id is 1 by default.
func (s settings) identity() string {
	return item.HashText(strings.Join([]string{s["server_id"], s["server_uuid"], s["hostname"], s["port"], s["datadir"]}, " ")).String()
}

func (s settings) showStatus() string {
	if s.mariaDB() || strings.HasPrefix(s["version"], "8.0.") || strings.HasPrefix(s["version"], "5.") {
		return "SHOW MASTER STATUS"
	}
	return "SHOW BINARY LOG STATUS"
}

// remedy returns the way to set a variable so that it outlasts a restart.
func (s settings) remedy(name, value string) string {
	return fmt.Sprintf(s.pick("run: SET PERSIST %s = %s;", "put %s = %s in the server's option file, and run: SET GLOBAL %[1]s = %[2]s;"), name, value)
}

func (s server) Check(ctx context.Context, _ string, wanted []changelog.Table) ([]changelog.Finding, error) {
	conn, found, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	l := s.newLog(found)
	findings, err := l.checkServer(ctx, conn)
	if err != nil {
		return nil, err
	}
	l.tables, err = describeTables(ctx, conn, found, wanted)
	if err != nil {
		return nil, err
	}
	for i, coverage := range l.tables.coverage {
		if coverage.Unlogged != "" {
			findings = append(findings, warning("the binary log does not cover %s: %s", wanted[i].Name, coverage.Unlogged))
		}
	}
	filters, err := l.checkFilters(ctx, conn)
	return slices.Concat(findings, l.tables.checkCascades(), filters), err
}

func fault(format string, args ...any) changelog.Finding {
	return changelog.Finding{Message: fmt.Sprintf(format, args...)}
}

func warning(format string, args ...any) changelog.Finding {
	return changelog.Finding{Message: fmt.Sprintf(format, args...), Warning: true}
}

func (l *openLog) checkServer(ctx context.Context, conn sqldb.Conn) ([]changelog.Finding, error) {
	privileges, err := l.checkPrivileges(ctx, conn)
	if err != nil {
		return nil, err
	}
	replica, err := l.isReplica(ctx, conn)
	return append(l.settings.check(replica), privileges...), err
}

func (s settings) check(replica bool) (findings []changelog.Finding) {
	if s["log_bin"] != "ON" {
		findings = append(findings, fault("log_bin is OFF; put log_bin in the server's option file, remove any skip_log_bin, and restart the server"))
	}
	if format := s["binlog_format"]; format != "ROW" {
		findings = append(findings, fault("binlog_format is %s, so the log does not name rows; %s and then let the application reconnect",
			format, s.remedy("binlog_format", "ROW")))
	}
	if image := s["binlog_row_image"]; image == "MINIMAL" {
		findings = append(findings, warning("binlog_row_image is %s, so a table whose key is not its primary key is scanned after each change; %s",
			image, s.remedy("binlog_row_image", "FULL")))
	}
	if s["binlog_order_commits"] == "OFF" {
		findings = append(findings, fault("binlog_order_commits is OFF, so nothing tells when a logged commit is visible; %s", s.remedy("binlog_order_commits", "ON")))
	}
	if replica && !s.logsReplicaUpdates() {
		findings = append(findings, fault("the server is a replica that does not log what it applies; follow its primary, or put %s in its option file and restart it",
			s.pick("log_replica_updates", "log_slave_updates")))
	}
	seconds, _ := strconv.Atoi(s["binlog_expire_logs_seconds"])
	if kept := time.Duration(seconds) * time.Second; kept > 0 && kept < shortRetention && s["binlog_expire_logs_auto_purge"] != "OFF" {
		findings = append(findings, warning("the binary log is kept for only %s, and a longer copy or pause costs a full scan; %s",
			kept, s.remedy("binlog_expire_logs_seconds", "604800")))
	}
	return findings
}

func (s settings) logsReplicaUpdates() bool {
	return s["log_replica_updates"] == "ON" || s["log_slave_updates"] == "ON"
}

// isReplica asks only where it matters, since MariaDB wants a privilege for it.
func (l *openLog) isReplica(ctx context.Context, conn sqldb.Conn) (bool, error) {
	if l.settings.logsReplicaUpdates() {
		return false, nil
	}
	sources, err := sqldb.QueryText(ctx, conn, l.settings.pick("SHOW REPLICA STATUS", "SHOW ALL SLAVES STATUS"))
	if mysql.Is(err, denied) {
		sources, err = sqldb.QueryText(ctx, conn, "SHOW GLOBAL STATUS WHERE variable_name = 'Slaves_running' AND value <> '0'")
	}
	return len(sources) > 0 || l.settings["wsrep_on"] == "ON", err
}

// checkPrivileges tries each, since one may come from a role.
func (l *openLog) checkPrivileges(ctx context.Context, conn sqldb.Conn) ([]changelog.Finding, error) {
	var missing []string
	// The server checks the privilege before it looks for the file.
	_, err := l.originAt(ctx, position{file: "jetferry-no-such-file", offset: 4})
	if mysql.Is(err, denied) {
		missing = append(missing, "REPLICATION SLAVE")
	} else if err != nil && !mysql.Is(err, unreadable) {
		return nil, err
	}
	_, err = sqldb.QueryText(ctx, conn, l.settings.showStatus())
	if mysql.Is(err, denied) {
		missing = append(missing, l.settings.pick("REPLICATION CLIENT", "BINLOG MONITOR"))
	} else if err != nil {
		return nil, err
	}
	account, err := mysql.Account(ctx, conn)
	return sqldb.Map(missing, func(privilege string) changelog.Finding {
		return fault("the user lacks the privilege %s; ask for: GRANT %[1]s ON *.* TO %s;", privilege, account)
	}), err
}

func (l *openLog) checkFilters(ctx context.Context, conn sqldb.Conn) ([]changelog.Finding, error) {
	status, err := sqldb.QueryText(ctx, conn, l.settings.showStatus())
	if mysql.Is(err, denied) {
		return nil, nil // checkPrivileges says so.
	}
	if err != nil || len(status) == 0 {
		return nil, err
	}
	return l.tables.checkFilters(status[0][2], status[0][3]), nil
}

func (ts *tables) checkCascades() (findings []changelog.Finding) {
	for _, t := range ts.byName {
		if len(t.keys) > 0 && len(t.parents) > 0 {
			parents := sqldb.Map(t.parents, func(ref *reference) string { return ref.parent.sql() })
			findings = append(findings, warning("the binary log leaves out what foreign keys cascade to %s, so it is scanned after each such change of %s",
				t.sql(), strings.Join(slices.Compact(slices.Sorted(slices.Values(parents))), " or ")))
		}
	}
	slices.SortFunc(findings, func(a, b changelog.Finding) int { return strings.Compare(a.Message, b.Message) })
	return findings
}

// checkFilters takes lists of databases with commas between them.
func (ts *tables) checkFilters(only, ignored string) []changelog.Finding {
	if only == "" && ignored == "" {
		return nil
	}
	option, list := "binlog_do_db", only
	if only == "" {
		option, list = "binlog_ignore_db", ignored
	}
	var left []string
	for _, t := range ts.byName {
		listed := strings.Contains(","+ts.fold(list)+",", ","+ts.fold(t.schema)+",")
		if listed == (only == "") {
			left = append(left, t.schema)
		}
	}
	const remedy = "; remove it from the server's option file, and restart the server"
	if len(left) == 0 {
		return []changelog.Finding{warning("%s hides a TRUNCATE or ALTER TABLE by a session whose default database it leaves out"+remedy, option)}
	}
	slices.Sort(left)
	return []changelog.Finding{fault("%s keeps %s out of the binary log"+remedy, option, strings.Join(slices.Compact(left), ", "))}
}
