package definition

import (
	"fmt"
	"regexp"

	"github.com/jetferry/jetferry/internal/item"
)

var userInfo = regexp.MustCompile(`://[^/?]*@`)

// Digest changes when the environment points a source elsewhere.
func (s *Source) Digest() item.Hash {
	var where []string
	switch {
	case s.HTTP != nil:
		where = []string{s.HTTP.URL}
	case s.SQL != nil:
		where = []string{s.SQL.URL, s.SQL.Table, s.SQL.Query}
	case s.Command != nil:
		where = s.Command.Run
	}
	return item.HashText(userInfo.ReplaceAllString(fmt.Sprintf("%q", where), "://"))
}
