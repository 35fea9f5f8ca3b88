package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/jetferry/jetferry/internal/mongodb/mongotest"
)

// BenchmarkMongoDBCopy reports a run's time as a multiple of a plain loop's, which decodes
// each document and calls InsertMany for every 900.
func BenchmarkMongoDBCopy(b *testing.B) {
	const batch = 900
	f, documents := newFigures(b), 100_000 / *shrink
	for b.Loop() {
		db := mongod.NewDatabase(b)
		orders := make([]bson.D, documents)
		for i := range orders {
			orders[i] = doc("_id", bson.NewObjectID(), "number", int64(i), "customer", "Ann Example", "placed", time.Unix(int64(i), 0),
				"total", mongotest.Decimal("19.90"), "paid", true, "address", doc("street", "1 High Street", "city", "Leeds"), "tags", bson.A{"gift", "web"})
		}
		for part := range slices.Chunk(orders, 10_000) {
			db.Insert(b, "from", part...)
		}

		start := time.Now()
		to := db.Collection("plain", options.Collection().SetWriteConcern(writeconcern.Majority()))
		cursor, err := db.Collection("from").Find(b.Context(), doc())
		require.NoError(b, err)
		var pending []bson.D
		for read := 1; cursor.Next(b.Context()); read++ {
			var document bson.D
			require.NoError(b, cursor.Decode(&document))
			pending = append(pending, document)
			if len(pending) == batch || read == documents {
				_, err := to.InsertMany(b.Context(), pending)
				require.NoError(b, err)
				pending = nil
			}
		}
		require.NoError(b, cursor.Err())
		loop := time.Since(start).Seconds()
		f.add("loop-s", loop)

		p := newProject(b, `
migrations:
  m:
    source:
      mongodb: {url: "${MONGO}", collection: from}
    identity: ._id
    destinations:
      db:
        mongodb: {url: "${MONGO}", collection: to}
`, "MONGO="+db.URL)
		f.add("first-x-loop", f.run("first", p, counts{"created": documents}, "run")/loop)
		require.True(b, slices.EqualFunc(db.Dump(b, "from"), db.Dump(b, "to"), slices.Equal))
		f.add("rollback-x-loop", f.run("rollback", p, counts{"deleted": documents}, "rollback", "m")/loop)
		require.Empty(b, db.Dump(b, "to"))
	}
}
