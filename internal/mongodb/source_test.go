package mongodb

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/connector/connectortest"
	"github.com/jetferry/jetferry/internal/mongodb/mongotest"
)

func newSource(t *testing.T, url, filter string, role connector.Role) connector.Source {
	t.Helper()
	s, err := NewSource(connectortest.Config[SourceConfig](t, settings(url, "filter: '"+filter+"'")), connector.SourceEnv{Role: role})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.(*source).Close()) })
	return s
}

// readIDs gives each row's _id, or its error.
func readIDs(t *testing.T, s connector.Source, values connector.Object) (string, error) {
	var ids []string
	err := s.Read(t.Context(), connector.Query{Values: values}, func(row connector.Row) error {
		if row.Err != nil {
			ids = append(ids, row.Err.Error())
		} else if !row.PageEnd {
			ids = append(ids, fmt.Sprint(row.Value.(connector.Object)[idField]))
		}
		return nil
	})
	return strings.Join(ids, " "), err
}

func TestSourceSuite(t *testing.T) {
	t.Parallel()
	connectortest.Source(t, func(t *testing.T, rows []connector.Object) (connector.Source, func()) {
		db := server.NewDatabase(t)
		db.Run(t, "create", "things")
		var documents []bson.D
		for _, row := range rows {
			documents = append(documents, doc("id", row["id"], "name", row["name"], "count", row["count"]))
		}
		if len(rows) > 0 {
			db.Insert(t, "things", documents...)
		}
		return newSource(t, db.URL, "", connector.MainSource), func() { db.Run(t, "drop", "things") }
	})
}

func TestAMissingDatabaseIsNotEmpty(t *testing.T) {
	t.Parallel()
	_, err := readIDs(t, newSource(t, server.NewDatabase(t).URL, "", connector.MainSource), nil)
	assert.ErrorContains(t, err, `collection "things": it does not exist`)
}

func TestAWrongPasswordIsExplained(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	db.Run(t, "createUser", "ann", "pwd", "r1ght@", "roles", bson.A{"read"})
	db.Insert(t, "things", doc("_id", 1))
	as := func(password string) (string, error) {
		return readIDs(t, newSource(t, strings.Replace(db.URL, "://", "://ann:"+password+"@", 1), "", connector.MainSource), nil)
	}
	ids, err := as("r1ght%40")
	require.NoError(t, err)
	assert.Equal(t, "1", ids)
	_, err = as("wr0ng")
	require.ErrorContains(t, err, "authSource")
	assert.NotContains(t, err.Error(), "wr0ng")
	assert.False(t, isTransient(err))
}

func TestAScanOutlastsAPauseButNotItsCursor(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	documents := make([]bson.D, pageSize+10)
	for i := range documents {
		documents[i] = doc("_id", i)
	}
	db.Insert(t, "things", documents...)
	s := newSource(t, db.URL+"&timeoutMS=500", "", connector.MainSource)
	scan := func(meanwhile func()) (rows int, err error) {
		err = s.Read(t.Context(), connector.Query{}, func(row connector.Row) error {
			if !row.PageEnd {
				rows++
			}
			if row.At.Index == 1 {
				meanwhile()
			}
			return nil
		})
		return rows, err
	}
	// The test server looks for idle cursors every second.
	rows, err := scan(func() { time.Sleep(1500 * time.Millisecond) })
	require.NoError(t, err)
	assert.Equal(t, len(documents), rows)

	rows, err = scan(func() { db.Run(t, "drop", "things") })
	assert.Error(t, err)
	assert.Equal(t, pageSize, rows)
}

func TestPlaceholdersAreBoundAsValues(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	july := time.Date(2024, 7, 1, 0, 0, 0, 0, time.UTC)
	sixteen := []byte("0123456789abcdef")
	for id, v := range []any{
		mongotest.ObjectID, mongotest.ObjectID.Hex(), int64(7), "7", "007", mongotest.Decimal("0.1"), nil, "$a",
		july, july.AddDate(0, -1, 0), "2024-08-01T00:00:00Z", bson.Binary{Subtype: 4, Data: sixteen}, bson.Binary{Subtype: 3, Data: sixteen}, []byte{0, 255, 16},
	} {
		db.Insert(t, "things", doc("_id", id, "a", v))
	}
	db.Insert(t, "things", doc("_id", 99))
	for _, c := range []struct {
		filter string
		value  any
		want   string
	}{
		{`{"a": {v}}`, mongotest.ObjectID.Hex(), "0 1"},
		{`{"a": "{v}"}`, json.Number("7.0"), "2 3"},
		{`{"a": {v}}`, "007", "4"},
		{`{"a": {"$eq": {v}}}`, json.Number("0.1"), "5"},
		{`{"a": {v}}`, nil, ""},
		{`{"a": {v}}`, "$a", "7"},
		{`{"a": {v}}`, `{"$ne": null}`, ""},
		{`{"a": {v}}`, "30313233-3435-3637-3839-616263646566", "11"},
		{`{"a": {v}}`, "MDEyMzQ1Njc4OWFiY2RlZg==", "11 12"},
		{`{"a": {v}}`, connector.Bytes("AP8Q"), "13"},
		{`{"a": {"$in": {v}}, "_id": {"$gt": 0}}`, []any{mongotest.ObjectID.Hex(), "007"}, "1 4"},
		{`{"a": {"$gte": {v}, "$ne": "7"}}`, "2024-06-15", "8 10"},
		{`{"$or": [{"a": {"$lt": {v}, "$type": "date"}}, {"a": {"$exists": false}}]}`, "2024-07-01T00:00:00Z", "9 99"},
		{`{"a": {"$oid": "0102030405060708090a0b0c"}}`, nil, "0"},
	} {
		ids, err := readIDs(t, newSource(t, db.URL, c.filter, connector.ChildSource), connector.Object{"v": c.value})
		require.NoError(t, err, c.filter)
		assert.Equal(t, c.want, ids, "%s with %v", c.filter, c.value)
	}
	_, err := readIDs(t, newSource(t, db.URL, `{"a": {v}}`, connector.ChildSource), connector.Object{"v": connector.Object{"$ne": nil}})
	assert.ErrorAs(t, err, new(*connector.QueryError))
}

func TestDocumentsThatDifferOnlyInTheTypeOfTheirIDAreNoRepeats(t *testing.T) {
	t.Parallel()
	db := server.NewDatabase(t)
	db.Insert(t, "things", doc("_id", mongotest.ObjectID, "a", 1), doc("_id", mongotest.ObjectID.Hex(), "a", 1))
	ids, err := readIDs(t, newSource(t, db.URL, "", connector.MainSource), nil)
	require.NoError(t, err)
	assert.Contains(t, ids, "no identity tells them apart")
}
