package dialects

import (
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/mysql"
	"github.com/jetferry/jetferry/internal/sqldb/mysql/binlog"
	"github.com/jetferry/jetferry/internal/sqldb/postgres"
	"github.com/jetferry/jetferry/internal/sqldb/postgres/replication"
)

var logs = map[sqldb.Dialect]func(sqldb.Target) changelog.Server{
	mysql.Dialect:    binlog.New,
	postgres.Dialect: replication.New,
}

// LogOf returns the server whose log has a database's changes, or nil if its kind has none. It does no I/O.
func LogOf(target sqldb.Target) changelog.Server {
	if build := logs[target.Dialect]; build != nil {
		return build(target)
	}
	return nil
}
