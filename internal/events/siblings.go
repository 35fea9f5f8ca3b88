package events

import (
	"strings"

	"github.com/jetferry/jetferry/internal/broker"
)

// All migrations of a namespace share their streams, so one that is open gives those of another with no request.

// For gives the same kind of queue for another migration.
func (q *Queue) For(migration string, large *broker.Large) *Queue {
	return &Queue{Subject: withLastToken(q.Subject, migration), stream: q.stream, large: large}
}

// For gives another migration's failures.
func (f *Failed) For(migration string, large *broker.Large) *Failed {
	return &Failed{f.stream, large, withLastToken(strings.TrimSuffix(f.prefix, "."), migration) + "."}
}

// For gives another migration's commands.
func (c *Commands) For(migration string) *Commands { return &Commands{c.stream, migration} }

func withLastToken(subject, token string) string {
	return subject[:strings.LastIndexByte(subject, '.')+1] + token
}
