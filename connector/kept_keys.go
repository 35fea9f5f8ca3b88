package connector

// A KeyKeeper is a Creator that may be given keys, and cannot know by itself whether its API keeps them.
type KeyKeeper interface {
	// NoteKeptKey says that an earlier run made a record under the key that it came with.
	NoteKeptKey()
}
