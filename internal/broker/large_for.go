package broker

// For gives another migration's part of the same object store.
func (l *Large) For(migration string) *Large {
	return &Large{stream: l.stream, store: l.store, migration: migration}
}
