package sqldb

import (
	"regexp"

	"github.com/jetferry/jetferry/connector"
)

var sqlScheme = regexp.MustCompile(`^((postgres|postgresql|mysql|mariadb)://|sqlite:.)`)

// CheckURL checks the `url` setting of a source or a destination.
func CheckURL(url string) error {
	if !sqlScheme.MatchString(url) {
		return connector.BadSetting("url", "must look like postgres://user:password@host/database, mysql://user:password@host/database or sqlite:path")
	}
	return nil
}
