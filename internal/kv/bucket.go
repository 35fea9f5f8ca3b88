// Package kv holds what jetferry knows: tracking, runs, claims and tokens.
//
// All that must change together is in one bucket per migration, so that one atomic commit
// covers it. Nothing in a bucket is ever purged: purged values can return after a crash.
package kv

import (
	"context"

	"github.com/jetferry/jetferry/internal/broker"
)

// A Bucket holds one migration's tracking, its run and that run's claims.
type Bucket struct {
	store broker.KeyValue
	large *broker.Large
}

// HasBucket reports whether a migration has a bucket.
func HasBucket(ctx context.Context, conn *broker.Conn, migration string) (bool, error) {
	return conn.HasKeyValue(ctx, conn.Namespace+"_"+migration)
}

// OpenBucket opens a migration's bucket, creating it if need be.
func OpenBucket(ctx context.Context, conn *broker.Conn, large *broker.Large, migration string) (*Bucket, error) {
	s, err := conn.KeyValue(ctx, conn.Namespace+"_"+migration, migration, 0)
	return &Bucket{s, large}, err
}
