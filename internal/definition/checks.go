package definition

import (
	"slices"

	"github.com/jetferry/jetferry/connector"
)

// IsRelational reports whether the destination is connector.Constrained.
func (d *Destination) IsRelational() bool {
	_, ok := d.Connector.Config.(connector.Relational)
	return ok
}

// ChecksAfter reports whether the destination writes with its foreign keys unchecked.
func (d *Destination) ChecksAfter() bool {
	relational, ok := d.Connector.Config.(connector.Relational)
	return ok && relational.ChecksAfter()
}

// ChecksAfter reports whether any of the migration's destinations does.
func (m *Migration) ChecksAfter() bool {
	return slices.ContainsFunc(m.Destinations, (*Destination).ChecksAfter)
}
