package connector

import "context"

// Options are what the definition says of a destination beside the connector's own settings.
type Options struct {
	Migration, Name string
	// Dir is the absolute folder at which relative paths start.
	Dir string
	// Vars is what jq reads as $vars.
	Vars Object
	// Map is the destination's `map`.
	Map *Expr
	// Key lists the fields that name a record. Match lists those by which one is found if it has no key yet.
	Key, Match []string
	// IgnoreCase says that Match values are the same whatever their letter case, in Read and in Canonical.
	IgnoreCase bool
	// Owned says that nobody else writes these keys, so nothing needs to be read.
	Owned bool
	// Concurrency is the most requests in flight. Retries is how often a Transient error is tried again.
	Concurrency, Retries int
}

// A DestinationDescriber is a destination's settings struct that tells the engine more than its fields do.
type DestinationDescriber interface {
	// Describe checks the settings against the options, whose Key is empty unless the definition has one.
	// An error from [BadSetting] names a key of the destination, such as `match`.
	// Where an environment variable is unset, it is called without Check, and its error is ignored.
	Describe(Options) (DestinationInfo, error)
}

// DestinationInfo is what the engine knows of a destination before it is built. The zero value is safe.
type DestinationInfo struct {
	// DefaultKey stands in for `key`, in place of id.
	DefaultKey []string
	// Match, unless empty, replaces `match`.
	Match []string
	// AssignsKeys says that a record may come without its key. The destination's Traits must say the same.
	AssignsKeys bool
	// IgnoresCase says that the destination follows Options.IgnoreCase.
	IgnoresCase bool
	// NamesExisting says that a create may give a Result.Existing.
	NamesExisting bool
	// Uploads is Traits.Uploads. `jetferry check` then looks for the first files with Recheck.
	Uploads bool
	// Typed says that the destination converts values by their Row.Types, and that the keys it assigns are numbers.
	Typed bool
	// PlainKey is set if a converted key is in a form that only this connector understands. It gives what
	// `ref` is to give in the `map` of any other connector: for one field its value, and otherwise an object.
	PlainKey func(key any) any
	// ChecksReferrers says that a delete can fail as Blocked outside any transaction.
	ChecksReferrers bool
	// Schema says that the records are tables, indexes and the like. A delete must refuse one that is still in use.
	Schema bool
	// Table names the table that holds the records, if a Schema destination could create it.
	Table string
	// UsesVault says that writes need [VaultOf].
	UsesVault bool
	// StoresTokens says that the destination may keep OAuth2 tokens in the engine's store.
	StoresTokens bool
	// URL is that of a record, if it has one. A plan tells by it whose records a referrer lists.
	URL string
	// Unplanned says what a plan cannot know.
	Unplanned Unplanned
}

// Unplanned completes the sentence "A plan does not check…".
type Unplanned struct {
	// Run and Rollback are by default "whether the requests are accepted".
	Run, Rollback string
	// Deletes is added where records may be deleted.
	Deletes string
}

// A Prober is a destination's settings struct that `jetferry check` tries without building the destination.
type Prober interface {
	// Probe changes nothing. It gives the zero Probed to have the destination built and read as usual.
	Probe(context.Context, Options) (Probed, error)
}

// Probed is what a probe has shown.
type Probed struct {
	Message string
	// Partial makes it a warning.
	Partial bool
}
