package connector

import "github.com/jetferry/jetferry/internal/mapping/usage"

// A Role is the place of a source in a migration.
type Role int

// The roles.
const (
	// MainSource is a migration's `source`, which is read once.
	MainSource Role = iota
	// ChildSource is its `children`, which is read for each parent.
	ChildSource
	// JoinSource is an entry of its `join`, which is read once, or for keys.
	JoinSource
)

// Provides lists what a Query can hold in this role.
func (r Role) Provides() []string {
	switch r {
	case ChildSource:
		return []string{Since, Parent}
	case JoinSource:
		return []string{Key, Keys}
	}
	return []string{Since}
}

// Fills reports whether {name} is a placeholder in this role. Other braces are text.
func (r Role) Fills(name string) bool {
	return r == ChildSource || name == Since || r == JoinSource && (name == Key || name == Keys)
}

// A SourceDescriber is a source's settings struct that tells the engine more than its fields do.
type SourceDescriber interface {
	// Describe is given the definition's folder. Its error refuses the settings in this role.
	// Where an environment variable is unset, it is called without Check, and its error is ignored.
	Describe(role Role, dir string) (SourceInfo, error)
}

// SourceInfo is what the engine knows of a source before it is built. The zero value is safe.
type SourceInfo struct {
	// Address changes when the source is another one, which voids a high-water mark.
	// By default it is all the settings but for secrets.
	Address []string
	// Placeholders lists the names in braces that the settings hold, besides those of Template fields.
	Placeholders []string
	// Variables lists those of Role.Provides that the source reads from a Query with no placeholder.
	Variables []string
	// Typed says that a Query's values are bound as parameters, so binary ones come as Bytes.
	Typed bool
	// TypesVary says that each value has its own type, and not that of a column. A change to
	// just a row's Types then changes its item's version.
	TypesVary bool
	// MaxKeys is the default for the number of values in {keys}, in place of 100.
	MaxKeys int
	// ReadOnce says that a second read may fail or do harm, as with a pipe or a program.
	ReadOnce bool
	// Snapshot says that no row can be missed because others change during a read.
	// Any other source is read a second time before a prune, if it gave several pages or is one of children.
	Snapshot bool
	// Resumes says that the source takes Query.Resume.
	Resumes bool
	// Finds says that it takes Query.ID.
	Finds bool
	// JSONValues says that every Row.Value is a JSON value as described at [Object], and is never
	// reused. That saves the engine from converting it.
	JSONValues bool
	// StoresTokens says that the source may keep OAuth2 tokens in the engine's store.
	StoresTokens bool
}

// SourceEnv is what the engine tells a source that it builds. Most sources need none of it.
type SourceEnv struct {
	// Name is the source's place in the definition, such as authors.join.profile.
	Name string
	// Dir is the absolute folder at which relative paths start.
	Dir  string
	Role Role
	// Concurrency is how many reads may run at once, or 0 for the main source.
	Concurrency int

	// Reads lists the top-level fields that the migration needs in every row.
	// Mentions adds those that it reads only if they are there.
	Reads, Mentions []string
	// Usage tells how the migration uses a row, at any depth.
	Usage *usage.Field
	// Identify tells rows apart. It is nil unless a row alone has what that takes.
	Identify func(row any) (name string, ok bool)
	// DuplicatesEndRun says that two different rows with one name must both be given, since they end the run.
	DuplicatesEndRun bool
	// IntoArrays says that rows go into arrays, where one that came twice would stay unnoticed.
	IntoArrays bool
	// Typed says that values may go on to a database, as a record or in a query, and so need Row.Types.
	Typed bool
	// OnlyTyped says that every destination is such a database.
	OnlyTyped bool
}
