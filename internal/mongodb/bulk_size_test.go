package mongodb

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
)

func TestABulkShrinksAfterATimeoutAndGrowsBack(t *testing.T) {
	size := newBulkSize(200, time.Minute)
	step := func(took time.Duration, err error) int {
		size.adapt(size.limit(1000), took, err)
		return size.limit(1000)
	}
	for _, want := range []int{50, 12, 3, 1, 1} {
		assert.Equal(t, want, step(time.Minute, context.DeadlineExceeded))
	}
	assert.Equal(t, 1, step(30*time.Second, nil))
	for _, want := range []int{2, 4, 8, 16, 32, 64, 128, 200, 200} {
		assert.Equal(t, want, step(time.Second, nil))
	}
	assert.Equal(t, 200, step(time.Second, assert.AnError))
}

func TestABulkThatTimedOutIsSentAgainInParts(t *testing.T) {
	const count = 40
	db := server.NewDatabase(t)
	d := newDestination(t, db.URL, "", idField)
	documents := func(n int) (all []bson.D) {
		for id := range count {
			all = append(all, doc("_id", id, "n", n))
		}
		return all
	}
	allDone := slices.Repeat([]string{"done"}, count)
	// No request counts as quick, so that the sizes stay as the timeout has left them.
	d.readSize.timeout = 0
	for _, size := range d.writeSizes {
		size.timeout = 0
	}
	appliedButLate := []any{"writeConcernError", doc("code", maxTimeExpired, "errmsg", "operation exceeded time limit")}

	for n, command := range []string{"insert", "update"} {
		requests := prepare(t, d, documents(n)...)
		failCommand(t, db, 1, command, appliedButLate...)
		results, err := d.Write(t.Context(), requests)
		requireOutcomes(t, outcomes(results, err), allDone...)
		assert.True(t, results[count-1].Unsure)
		db.RequireHolds(t, "things", documents(n)...)
	}

	failCommand(t, db, 1, "find", "errorCode", maxTimeExpired)
	requests := prepare(t, d, documents(1)...)
	for _, request := range requests {
		require.Equal(t, request.Record, request.Current)
	}

	failCommand(t, db, 1, "delete", "errorCode", maxTimeExpired)
	requireOutcomes(t, outcomes(d.Delete(t.Context(), requests)), allDone...)
	db.RequireHolds(t, "things")
	for _, size := range []*bulkSize{d.readSize, d.writeSizes[insert], d.writeSizes[update], d.writeSizes[remove]} {
		assert.Equal(t, count/4, size.limit(count))
	}
}
