// Package connector holds the contracts of jetferry's sources and destinations. The built-in
// ones implement them, and jetferry.Main registers yours beside those.
//
// # Where to start
//
//   - A source is a [Source]: one method, which emits rows.
//   - A key-value store is a [Store]: get, put and delete. [FromStore] makes a destination of it,
//     and the engine adds batching, retries, the rate limit, crash safety, undo, plans and evidence.
//   - Any other destination is a [Destination] that is either [Direct] or [Transactional].
//     A [Pool] helps one that makes a request for each record.
//
// All other interfaces are optional. Package connectortest checks a connector against these contracts.
//
// # Settings
//
// A connector's settings are a struct, which the engine fills from the definition. Its tags serve
// the error messages, `jetferry check` and `jetferry schema`:
//
//	yaml:"name"        the key, which every exported field needs; "-" for none
//	doc:"…"            what the setting means, with code in <angle brackets>
//	required:"what"    the key must be there; the text completes `needs "name": …`
//	default:"10s"      the value if the key is not there
//	default:"~words"   only describes a default that the connector applies itself
//	enum:"a b"         the only values of a string
//	choice:"one"       exactly one of the keys with this tag must be there
//	shorthand:"URL"    this key's value may be written in place of the whole struct
//	secret:"value"     the value is never shown or stored, and may differ between replicas
//	secret:"url"       the same for the credentials in a URL
//	secret:"no"        the text is shown even if it comes from an environment variable
//	jq:"a,b"           the variables of an *Expr
//
// A setting is a string, a bool, a whole number of 0 or more, a float, a [time.Duration], a [Path],
// a [Template], a [Rate], an *[Expr], an [encoding.TextUnmarshaler], any JSON value, or a struct,
// pointer, slice or map of those. The keys of an embedded struct are its parent's.
// The struct may implement [ConfigChecker], [Documented], [SourceDescriber], [DestinationDescriber] and [Prober].
//
// # Errors
//
// The error that a destination's request ends with chooses the outcome. A [Failure] fails that item,
// and the run goes on. A [Transient] error is tried again. Any other error stops the run, but for those of a [Store].
package connector
