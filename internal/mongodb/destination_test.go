package mongodb

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/connector/connectortest"
	"github.com/jetferry/jetferry/internal/mongodb/mongotest"
)

var ignoringCase = doc("locale", "en", "strength", 2)

func uniqueIndex(t *testing.T, db mongotest.Database, field string, more ...any) {
	index := doc(append([]any{"name", field, "key", doc(field, 1), "unique", true}, more...)...)
	db.Run(t, "createIndexes", "things", "indexes", bson.A{index})
}

// prepare gives the requests for some documents, with the current records.
func prepare(t *testing.T, d *destination, documents ...bson.D) []connector.Request {
	t.Helper()
	requests := make([]connector.Request, len(documents))
	for i, document := range documents {
		record, err := recordOf(marshal(t, document))
		require.NoError(t, err)
		requests[i] = connector.Request{Record: record, Key: connector.Object{}}
		for _, name := range d.env.Key {
			requests[i].Key[name] = record[name]
		}
	}
	results, err := d.Read(t.Context(), requests)
	require.NoError(t, err)
	for i, result := range results {
		requests[i].Current = result.Record
	}
	return requests
}

// outcomes gives "done" or the failure of each result.
func outcomes(results []connector.Result, err error) (list []string) {
	for _, result := range results {
		switch {
		case result.Done:
			list = append(list, "done")
		case result.Failure != nil:
			list = append(list, string(result.Failure.Category)+": "+result.Failure.Message)
		default:
			list = append(list, "unfinished")
		}
	}
	if err != nil {
		list = append(list, "error: "+err.Error())
	}
	return list
}

func requireOutcomes(t *testing.T, got []string, want ...string) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		require.Regexp(t, want[i], got[i], "result %d", i)
	}
}

func TestDestinationSuite(t *testing.T) {
	t.Parallel()
	connectortest.Destination(t, func(t *testing.T) connector.Destination {
		db := server.NewDatabase(t)
		uniqueIndex(t, db, "id")
		return newDestination(t, db.URL, "types: {id: string}", "id")
	})
}

func TestEveryTypeIsWrittenOverAndRestored(t *testing.T) {
	t.Parallel()
	for name, keep := range map[string]func(bson.E) bool{
		"by $set":       func(e bson.E) bool { return !isSpecialName(e.Key) },
		"by a pipeline": func(bson.E) bool { return true },
	} {
		t.Run(name, func(t *testing.T) {
			db := server.NewDatabase(t)
			d := newDestination(t, db.URL, "", idField)
			theirs, ours := doc("_id", 1), doc("_id", 1)
			for _, e := range mongotest.EveryType() {
				if keep(e) {
					theirs, ours = append(theirs, e), append(ours, bson.E{Key: e.Key, Value: "ours"})
				}
			}
			added := map[bool]string{true: "$new.name", false: "new"}[keep(bson.E{})]
			ours = append(ours, bson.E{Key: added, Value: 1})
			db.Insert(t, "things", theirs)

			write := prepare(t, d, ours)
			results, err := d.Write(t.Context(), write)
			requireOutcomes(t, outcomes(results, err), "done")
			db.RequireHolds(t, "things", ours)

			restore := prepare(t, d, ours)
			require.Equal(t, restore[0].Current, results[0].Record)
			restore[0].Record, restore[0].Unset = maps.Clone(write[0].Current), []string{added}
			delete(restore[0].Record, orderField)
			requireOutcomes(t, outcomes(d.Write(t.Context(), restore)), "done")
			db.RequireHolds(t, "things", theirs)

			requireOutcomes(t, outcomes(d.Delete(t.Context(), prepare(t, d, theirs))), "done")
			db.RequireHolds(t, "things")
		})
	}
}

func TestKeysAreTheSameExactlyWhenTheServerSaysSo(t *testing.T) {
	t.Parallel()
	ids := []any{
		int32(7), int64(7), 7.0, mongotest.Decimal("7.00"), "7", "07", 0.5, mongotest.Decimal("0.5"), 0.1, mongotest.Decimal("0.1"),
		int64(1<<53 + 1), float64(1 << 53), int64(1 << 53), "ann", "ANN", "änn", "a\u0308nn", "ann ", "", "$ann",
		mongotest.ObjectID, mongotest.ObjectID.Hex(), []byte("a"), bson.Binary{Subtype: 0x80, Data: []byte("a")}, bson.DateTime(7), true,
		doc("a", 1, "b", "x"), doc("b", "x", "a", 1), doc("a", 1.0, "b", "X"), doc("A", 1, "b", "x"), doc("a", bson.A{1}), doc("a", doc("0", 1)),
	}
	for name, collation := range map[string]bson.D{"simple": doc("locale", "simple"), "ignoring case": ignoringCase, "numeric": doc("locale", "de", "strength", 1, "numericOrdering", true)} {
		t.Run(name, func(t *testing.T) {
			db := server.NewDatabase(t)
			db.Run(t, "create", "things", "collation", collation)
			d := newDestination(t, db.URL, "", idField)
			var documents []bson.D
			for i, id := range ids {
				// The server refuses each id that it finds equal to an earlier one.
				_, _ = db.Collection("things").InsertOne(t.Context(), doc("_id", id, "n", i))
				documents = append(documents, doc("_id", id))
			}
			requests := prepare(t, d, documents...)
			var keys []connector.Object
			for _, request := range requests {
				keys = append(keys, request.Key)
			}
			names, err := d.Canonical(t.Context(), keys)
			require.NoError(t, err)
			first := map[string]int{}
			for i, id := range ids {
				if _, seen := first[names[i].Text]; !seen {
					first[names[i].Text] = i
				}
				var found struct{ N int }
				require.NoError(t, db.Collection("things").FindOne(t.Context(), doc("_id", doc("$eq", id))).Decode(&found))
				assert.Equal(t, found.N, first[names[i].Text], "%v", id)
				assert.Equal(t, encode(t, found.N), encode(t, requests[i].Current["n"]), "%v", id)
			}
		})
	}
}

func TestAKeyGoesByTheCollationOfItsIndex(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	uniqueIndex(t, db, "email", "collation", ignoringCase)
	db.Insert(t, "things", doc("_id", 1, "email", "ann"))
	d := newDestination(t, db.URL, "", "email")
	requireOutcomes(t, outcomes(d.Write(t.Context(), prepare(t, d, doc("email", "ANN", "n", 1)))), "done")
	db.RequireHolds(t, "things", doc("_id", 1, "email", "ANN", "n", 1))

	db = server.NewDatabase(t)
	db.Run(t, "create", "things", "collation", ignoringCase)
	uniqueIndex(t, db, "email", "collation", doc("locale", "simple"))
	db.Insert(t, "things", doc("_id", 1, "email", "ann"), doc("_id", 2, "email", "ANN"))
	d = newDestination(t, db.URL, "", "email")
	requireOutcomes(t, outcomes(d.Delete(t.Context(), []connector.Request{{Key: connector.Object{"email": "ANN"}}})), "done")
	db.RequireHolds(t, "things", doc("_id", 1, "email", "ann"))
}

func TestAnEqualIDIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	db.Insert(t, "things", doc("_id", 7.0))
	d := newDestination(t, db.URL, "", idField)
	results, err := d.Write(t.Context(), prepare(t, d, doc("_id", 7, "a", 1)))
	requireOutcomes(t, outcomes(results, err), "done")
	assert.Equal(t, []string{idField}, results[0].Differing)
	db.RequireHolds(t, "things", doc("_id", 7.0, "a", 1))
}

func TestAKeyReachesNoOtherDocument(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	uniqueIndex(t, db, "k")
	theirs := []bson.D{doc("_id", 1, "k", "ann"), doc("_id", 2, "k", bson.A{"bob", "cy"})}
	db.Insert(t, "things", theirs...)
	d := newDestination(t, db.URL, "", "k")
	requests := prepare(t, d, doc("k", doc("$ne", nil)), doc("k", "$k"), doc("k", bson.Regex{Pattern: "a"}), doc("k", bson.A{"bob", "cy"}), doc("k", "bob"))
	for _, request := range requests {
		assert.Nil(t, request.Current)
	}
	requireOutcomes(t, outcomes(d.Write(t.Context(), requests)), "done", "done", "rejected.*regex", "rejected.*array", "collision.*array")
	requireOutcomes(t, outcomes(d.Delete(t.Context(), requests)), "done", "done", "rejected.*regex", "rejected.*array", "collision.*array")
	db.RequireHolds(t, "things", theirs...)
}

func TestCheckRefusesAnUnfitCollection(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	require.NoError(t, newDestination(t, db.URL, "", idField).Check(t.Context(), nil))
	d := newDestination(t, db.URL, "", "shop", "sku")
	const remedy = `db.getCollection("things").createIndex({"shop": 1, "sku": 1}, {unique: true})`
	require.ErrorContains(t, d.Check(t.Context(), nil), remedy)
	uniqueIndex(t, db, "sku", "partialFilterExpression", doc("live", true))
	require.ErrorContains(t, d.Check(t.Context(), nil), remedy)
	db.Run(t, "createIndexes", "things", "indexes", bson.A{doc("name", "both", "key", doc("sku", -1, "shop", 1), "unique", true)})
	require.NoError(t, d.Check(t.Context(), nil))

	for want, options := range map[string][]any{"capped": {"capped", true, "size", 4096}, "view": {"viewOn", "others"}} {
		db := server.NewDatabase(t)
		db.Run(t, append([]any{"create", "things"}, options...)...)
		assert.ErrorContains(t, newDestination(t, db.URL, "", idField).Check(t.Context(), nil), want)
	}
}

func TestABadDocumentFailsAlone(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	db.Run(t, "create", "things", "validator", doc("$jsonSchema", doc("properties", doc("age", doc("minimum", 0)))))
	uniqueIndex(t, db, "email", "sparse", true)
	half := strings.Repeat("x", 9<<20)
	db.Insert(t, "things", doc("_id", 1, "email", "ann"), doc("_id", 2), doc("_id", 3), doc("_id", 4, "a", half), doc("_id", 5, "a", half))
	nest := func(levels int) (v any) {
		for range levels {
			v = doc("a", v)
		}
		return v
	}
	d := newDestination(t, db.URL, "", idField)
	requireOutcomes(t, outcomes(d.Write(t.Context(), prepare(t, d,
		doc("_id", 1, "deep", nest(maxDepth-1), "a.b", 1), doc("_id", 2, "email", "ann"), doc("_id", 3, "age", -1), doc("_id", 4, "b", half), doc("_id", 5, "a", "y"+half),
		doc("_id", 6, "deep", nest(maxDepth-1)), doc("_id", 7, "email", "ann"), doc("_id", 8, "age", -1), doc("_id", 9, "a", half+half),
		doc("_id", 10, "deep", nest(maxDepth)), doc("_id", doc("$ne", nil)), doc("_id", 11, "at", bson.Timestamp{}), doc("_id", 12),
	))),
		"done", "rejected.*duplicate key.*email", "rejected.*validation.*age", "rejected.*(larger|size)", "done",
		"done", "rejected.*duplicate key.*email", "rejected.*validation.*age", "rejected.*16 MiB",
		"rejected.*nested", "rejected.*_id", "rejected.*current time", "done")
}

func TestTheLargestDocumentCanBeChangedAndDeleted(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	d := newDestination(t, db.URL, "", idField)
	size := maxDocumentSize - len(marshal(t, doc("_id", 1, "a", "")))
	for _, letter := range []string{"x", "y"} {
		requireOutcomes(t, outcomes(d.Write(t.Context(), prepare(t, d, doc("_id", 1, "a", strings.Repeat(letter, size)), doc("_id", 2)))), "done", "done")
	}
	requireOutcomes(t, outcomes(d.Delete(t.Context(), prepare(t, d, doc("_id", 1), doc("_id", 2)))), "done", "done")
	db.RequireHolds(t, "things")
}

func TestAnEditAfterTheReadIsKept(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	for id := range 6 {
		db.Insert(t, "things", doc("_id", id, "a", "old"))
	}
	d := newDestination(t, db.URL, "", idField)
	writes := prepare(t, d, doc("_id", 0, "a", "ours"), doc("_id", 1, "a", "ours"), doc("_id", 2, "b", "ours"), doc("_id", 3, "a", "ours"), doc("_id", 6, "a", "ours"))
	deletes := prepare(t, d, doc("_id", 4), doc("_id", 5))
	for id, field := range map[int]string{0: "a", 1: "b", 2: "b", 4: "b"} {
		db.Run(t, "update", "things", "updates", bson.A{doc("q", doc("_id", id), "u", doc("$set", doc(field, "theirs")))})
	}
	db.Run(t, "delete", "things", "deletes", bson.A{doc("q", doc("_id", 3), "limit", 1)})
	db.Insert(t, "things", doc("_id", 6, "a", "ours"))

	requireOutcomes(t, outcomes(d.Write(t.Context(), writes)), "conflict", "done", "conflict", "conflict", "conflict")
	requireOutcomes(t, outcomes(d.Delete(t.Context(), deletes)), "conflict", "done")
	db.RequireHolds(t, "things", doc("_id", 0, "a", "theirs"), doc("_id", 1, "a", "ours", "b", "theirs"), doc("_id", 2, "a", "old", "b", "theirs"),
		doc("_id", 4, "a", "old", "b", "theirs"), doc("_id", 6, "a", "ours"))
}

func TestJointDeletesDoWhatSingleOnesDo(t *testing.T) {
	t.Parallel()
	// play gives the outcomes of deletes that are sent in groups of this size, and the documents that are left.
	play := func(seed uint64, size int) (results []string, left []bson.Raw) {
		db, random := server.NewDatabase(t), rand.New(rand.NewPCG(seed, 0))
		var documents []bson.D
		for n := range 40 {
			id := []any{n, int64(n), float64(n) + 0.5, fmt.Sprint("$", n), bson.ObjectID{byte(n)}}[random.IntN(5)]
			documents = append(documents, doc("_id", id, "a", random.IntN(2), "b", doc("$c", bson.A{"$$ROOT", random.IntN(2)})))
		}
		db.Insert(t, "things", documents...)
		d := newDestination(t, db.URL, "", idField)
		deletes := prepare(t, d, documents[:30]...)
		for i := range deletes {
			// No guards, some, or all.
			deletes[i].Force = seed == 0 || seed == 1 && i%7 == 0
			switch byID := documents[i][:1]; random.IntN(8) {
			case 0:
				db.Run(t, "update", "things", "updates", bson.A{doc("q", byID, "u", doc("$bit", doc("a", doc("xor", 1))))})
			case 1:
				db.Run(t, "delete", "things", "deletes", bson.A{doc("q", byID, "limit", 1)})
			}
		}
		for group := range slices.Chunk(deletes, size) {
			results = append(results, outcomes(d.Delete(t.Context(), group))...)
		}
		return results, db.Dump(t, "things")
	}
	for seed := range uint64(3) {
		want, wantLeft := play(seed, 1)
		got, gotLeft := play(seed, 5)
		require.Equal(t, want, got)
		require.Equal(t, wantLeft, gotLeft)
		require.Contains(t, got, "done")
		require.Equal(t, seed > 0, len(gotLeft) > 10, "an edited document stays, unless forced")
	}
}

func TestAJointDeleteWithNoClearAnswerIsLookedInto(t *testing.T) {
	db := server.NewDatabase(t)
	d := newDestination(t, db.URL, "", idField)
	for _, how := range [][]any{{"writeConcernError", doc("code", 64, "errmsg", "timed out")}, {"closeConnection", true}} {
		db.Insert(t, "things", doc("_id", 1), doc("_id", 2))
		failCommand(t, db, 1, "delete", how...)
		requireOutcomes(t, outcomes(d.Delete(t.Context(), prepare(t, d, doc("_id", 1), doc("_id", 2)))), "done", "done")
		db.RequireHolds(t, "things")
	}
}

func TestOwnedWritesNeedNoCurrentRecord(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	db.Insert(t, "things", doc("_id", 1, "a", 1, "b", 1), doc("_id", 2, "a", 1))
	d := newDestination(t, db.URL, "", idField)
	d.env.Owned = true
	requests := prepare(t, d, doc("_id", 1, "a", 2), doc("_id", 2, "new", 1, "a", 2), doc("_id", 3, "a", 2), doc("_id", 4, "a", 2))
	for i := range requests {
		requests[i].Current, requests[i].Tracked = nil, i%2 == 0
	}
	requireOutcomes(t, outcomes(d.Write(t.Context(), requests)), "done", "done", "done", "done")
	db.RequireHolds(t, "things", doc("_id", 1, "a", 2, "b", 1), doc("_id", 2, "new", 1, "a", 2), doc("_id", 3, "a", 2), doc("_id", 4, "a", 2))
}

func TestWritesAskForAMajorityAndHaveADeadline(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	db.Insert(t, "things", doc("_id", 1))
	db.Run(t, "profile", 2)
	d := newDestination(t, db.URL+"&w=0&readPreference=secondary", "timeout: 50s", idField)
	var entry struct {
		Command struct {
			MaxTimeMS    int                `bson:"maxTimeMS"`
			WriteConcern struct{ W string } `bson:"writeConcern"`
		}
	}
	// A busy server may leave an operation out of its profile.
	err := mongo.ErrNoDocuments
	for id := 2; id < 200 && errors.Is(err, mongo.ErrNoDocuments); id++ {
		requireOutcomes(t, outcomes(d.Write(t.Context(), prepare(t, d, doc("_id", id)))), "done")
		err = db.Collection("system.profile").FindOne(t.Context(), doc("op", "insert")).Decode(&entry)
	}
	require.NoError(t, err)
	assert.Equal(t, "majority", entry.Command.WriteConcern.W)
	assert.Positive(t, entry.Command.MaxTimeMS)
	assert.LessOrEqual(t, int64(entry.Command.MaxTimeMS), d.Traits().WriteTimeout.Milliseconds())
}

func TestAWriteWithNoClearAnswerIsMadeOnce(t *testing.T) {
	appliedButUnconfirmed := []any{"writeConcernError", doc("code", 64, "errmsg", "waiting for replication timed out")}
	db := server.NewDatabase(t)
	uniqueIndex(t, db, "k")
	d := newDestination(t, db.URL, "", "k")
	for _, how := range [][]any{appliedButUnconfirmed, {"closeConnection", true}} {
		for i, command := range []string{"insert", "update"} {
			failCommand(t, db, 1, command, how...)
			results, err := d.Write(t.Context(), prepare(t, d, doc("k", 1, "n", i)))
			requireOutcomes(t, outcomes(results, err), "done")
			assert.True(t, results[0].Unsure)
			assert.Equal(t, how[0] == "closeConnection", results[0].Interrupted)
			assert.Equal(t, results[0].Record, prepare(t, d, doc("k", 1))[0].Current)
		}
		failCommand(t, db, 1, "delete", how...)
		requireOutcomes(t, outcomes(d.Delete(t.Context(), prepare(t, d, doc("k", 1)))), "done")
		db.RequireHolds(t, "things")
	}

	failCommand(t, db, 2, "insert", appliedButUnconfirmed...)
	results, err := d.Write(t.Context(), prepare(t, d, doc("k", 1)))
	requireOutcomes(t, outcomes(results, err), "unfinished", "error.*replication timed out")
	assert.True(t, results[0].Unsure)
}

func TestAnOutageIsNoAbsence(t *testing.T) {
	t.Parallel()
	d := newDestination(t, unreachable+"?serverSelectionTimeoutMS=50", "", idField)
	requireOutcomes(t, outcomes(d.Read(t.Context(), []connector.Request{{Key: connector.Object{idField: "a"}}})), "unfinished", "error.*tried 2 times")
}
