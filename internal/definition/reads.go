package definition

import "github.com/jetferry/jetferry/internal/mapping"

// Reads lists the top-level fields that the migration needs in every row of its source.
// A source that knows its columns and lacks one of these would give a null in every row.
// Fields that the mapping allows to be missing, as in `.a // 0` or `.a?`, are left out.
func (m *Migration) Reads() []string { return m.reads().Required() }

// Mentions lists what Reads does, and the fields that are read only if they are there.
func (m *Migration) Mentions() []string { return m.reads().Mentioned() }

func (m *Migration) reads() *mapping.Reads {
	reads := new(mapping.Reads)
	it := reads.Through(m.Each, mapping.Row())
	reads.Through(m.Identity, it)
	reads.Through(m.Version, it)
	it = reads.Filter(m.Where, it)
	for _, dest := range m.Destinations {
		record := reads.Through(dest.Map, it)
		reads.Fields(record, dest.Match...)
		if dest.SQL == nil || !dest.SQL.Generated {
			reads.Fields(record, dest.Key...)
		}
	}
	return reads
}
