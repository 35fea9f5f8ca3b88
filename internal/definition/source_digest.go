package definition

import (
	"fmt"

	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/secret"
)

// SourceDigest changes when the environment points the source, its children or a join elsewhere.
func (m *Migration) SourceDigest() (digest item.Hash) {
	for _, s := range m.sources() {
		digest = digest.With(item.HashText(secret.WithoutUsers(fmt.Sprintf("%q", s.address()))))
	}
	return digest
}

func (s *Source) address() []string {
	switch {
	case s.HTTP != nil:
		return []string{s.HTTP.URL}
	case s.SQL != nil:
		return []string{s.SQL.URL, s.SQL.Table, s.SQL.Query}
	case s.File != nil:
		return []string{s.File.Path}
	default:
		return s.Command.Run
	}
}
