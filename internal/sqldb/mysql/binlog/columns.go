package binlog

import (
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A column is what the catalogue says of one. By default the log has only its place and a rough type.
type column struct {
	name, dataType, fullType, charset, collation string
	// expression is that of a generated column, and virtual says that it is not stored.
	expression string
	virtual    bool
	// logType is 0 for a type that logTypes lacks.
	logType byte
}

func readColumns(catalog *sqldb.Catalog, t *table) []column {
	rows := catalog.Rows(`
		SELECT column_name, data_type, column_type, character_set_name, collation_name, generation_expression, extra LIKE '%VIRTUAL%'
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position`, t.schema, t.name)
	return sqldb.Map(rows, func(r sqldb.TextRow) column {
		return column{name: r[0], dataType: r[1], fullType: r[2], charset: r[3], collation: r[4], expression: r[5], virtual: r.Bool(6), logType: logTypes[r[1]]}
	})
}

var logTypes = map[string]byte{
	"tinyint": protocol.MYSQL_TYPE_TINY, "smallint": protocol.MYSQL_TYPE_SHORT, "mediumint": protocol.MYSQL_TYPE_INT24,
	"int": protocol.MYSQL_TYPE_LONG, "bigint": protocol.MYSQL_TYPE_LONGLONG, "year": protocol.MYSQL_TYPE_YEAR, "bit": protocol.MYSQL_TYPE_BIT,
	"decimal": protocol.MYSQL_TYPE_NEWDECIMAL, "float": protocol.MYSQL_TYPE_FLOAT, "double": protocol.MYSQL_TYPE_DOUBLE,
	"date": protocol.MYSQL_TYPE_DATE, "time": protocol.MYSQL_TYPE_TIME2, "datetime": protocol.MYSQL_TYPE_DATETIME2, "timestamp": protocol.MYSQL_TYPE_TIMESTAMP2,
	"char": protocol.MYSQL_TYPE_STRING, "binary": protocol.MYSQL_TYPE_STRING, "enum": protocol.MYSQL_TYPE_STRING, "set": protocol.MYSQL_TYPE_STRING,
	"uuid": protocol.MYSQL_TYPE_STRING, "varchar": protocol.MYSQL_TYPE_VARCHAR, "varbinary": protocol.MYSQL_TYPE_VARCHAR, "json": protocol.MYSQL_TYPE_JSON,
	"tinytext": protocol.MYSQL_TYPE_BLOB, "text": protocol.MYSQL_TYPE_BLOB, "mediumtext": protocol.MYSQL_TYPE_BLOB, "longtext": protocol.MYSQL_TYPE_BLOB,
	"tinyblob": protocol.MYSQL_TYPE_BLOB, "blob": protocol.MYSQL_TYPE_BLOB, "mediumblob": protocol.MYSQL_TYPE_BLOB, "longblob": protocol.MYSQL_TYPE_BLOB,
}

// hasOwnFormat reports whether it is a COMPRESSED column of MariaDB, or a time in an old format. The catalogue notes both in a comment.
func (c column) hasOwnFormat() bool { return strings.HasSuffix(c.fullType, "*/") }

// fits reports whether logged rows start with the table's columns. Hidden ones may follow, as for an index on an expression.
func (t *table) fits(logged *replication.TableMapEvent) bool {
	if len(logged.ColumnType) < len(t.columns) {
		return false
	}
	for i, c := range t.columns {
		if c.logType != 0 && c.logType != logged.ColumnType[i] {
			return false
		}
	}
	return true
}
