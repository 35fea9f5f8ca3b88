package mysql

import (
	"context"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/schema"
)

// DriverConfig says where a URL leads and how the connection is secured.
func DriverConfig(t sqldb.Target) (*mysql.Config, error) { return driverConfig(t) }

// Is reports whether the server gave an error with one of these numbers.
func Is(err error, numbers []uint16) bool { return is(err, numbers) }

// Classify marks an error of the driver as transient or as a refusal, where it is one.
func Classify(err error) error { return classify(err) }

// Listed returns what stands between the first brackets of a definition, such as the lines of a CREATE TABLE.
func Listed(definition string) []schema.Tokens {
	return ddlSyntax.Tokenize(definition).FromGroup().At(0).Inside.Split()
}

// Account returns the connection's user as a GRANT names it.
func Account(ctx context.Context, c sqldb.Conn) (string, error) {
	rows, err := sqldb.QueryText(ctx, c, "SELECT CURRENT_USER()")
	if err != nil {
		return "", err
	}
	account := rows[0][0]
	at := strings.LastIndex(account, "@")
	return Dialect.Quote(account[:at]) + "@" + Dialect.Quote(account[at+1:]), nil
}
