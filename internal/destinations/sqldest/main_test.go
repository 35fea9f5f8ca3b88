package sqldest

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/connector/connectortest"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	sqltest.Stop()
	os.Exit(code)
}

// A subject is a destination, driven as the engine drives it.
type subject struct {
	*testing.T
	d *destination
}

type option func(*Config, *connector.Options)

func generated(c *Config, _ *connector.Options) { c.Generated = true }
func owned(_ *Config, d *connector.Options)     { d.Owned = true }

func keyed(key ...string) option { return func(_ *Config, d *connector.Options) { d.Key = key } }

func matching(fields ...string) option {
	return func(c *Config, d *connector.Options) { d.Match, c.Generated = fields, true }
}

func open(t *testing.T, url, table string, options ...option) subject {
	config, settings := Config{URL: url, Table: table}, connector.Options{Key: []string{"id"}}
	for _, apply := range options {
		apply(&config, &settings)
	}
	d, err := New(config, connector.Standalone(settings))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	return subject{t, d.(*destination)}
}

func objects(texts ...string) (list []item.Object) {
	for _, text := range texts {
		v, err := item.Decode([]byte(text))
		if err != nil {
			panic(text + ": " + err.Error())
		}
		list = append(list, v.(item.Object))
	}
	return list
}

func show(v any) string {
	text, _ := item.Encode(v)
	return string(text)
}

func pick(record item.Object, fields []string) item.Object {
	picked := item.Object{}
	for _, name := range fields {
		picked[name] = record[name]
		if record[name] == nil {
			return nil
		}
	}
	return picked
}

func (s subject) requests(records []item.Object) (requests []connector.Request) {
	for _, record := range records {
		requests = append(requests, connector.Request{Key: pick(record, s.d.env.Key), Match: pick(record, s.d.env.Match), Record: record})
	}
	return requests
}

func (s subject) begin() connector.Tx {
	tx, err := s.d.Begin(s.Context())
	require.NoError(s, err)
	s.Cleanup(tx.Rollback)
	return tx
}

func (s subject) send(call func(connector.Records, context.Context, []connector.Request) ([]connector.Result, error), requests []connector.Request) []connector.Result {
	s.Helper()
	tx := s.begin()
	results, err := call(tx, s.Context(), requests)
	require.NoError(s, err)
	require.NoError(s, tx.Commit(s.Context()))
	return results
}

func (s subject) read(keys ...string) []connector.Result {
	return s.send(connector.Records.Read, s.requests(objects(keys...)))
}
func (s subject) remove(keys ...string) []connector.Result {
	return s.send(connector.Records.Delete, s.requests(objects(keys...)))
}

// stage reads and writes in a transaction that it leaves open.
func (s subject) stage(tx connector.Tx, restore bool, records []item.Object) ([]connector.Result, error) {
	requests := s.requests(records)
	if !s.d.env.Owned {
		current, err := tx.Read(s.Context(), requests)
		if err != nil {
			return nil, err
		}
		for i := range requests {
			requests[i].Current, requests[i].Restore = current[i].Record, restore
			if requests[i].Key == nil {
				requests[i].Key = pick(current[i].Record, s.d.env.Key)
			}
		}
	}
	return tx.Write(s.Context(), requests)
}

func (s subject) put(restore bool, records []item.Object) []connector.Result {
	s.Helper()
	tx := s.begin()
	results, err := s.stage(tx, restore, records)
	require.NoError(s, err)
	require.NoError(s, tx.Commit(s.Context()))
	return results
}

func (s subject) write(records ...string) []connector.Result {
	s.Helper()
	return s.put(false, objects(records...))
}

// fail checks each result: "" wants a success, and any other text a failure with its parts, which … separates.
func (s subject) fail(results []connector.Result, want ...string) {
	s.Helper()
	require.Len(s, results, len(want))
	for i, result := range results {
		if want[i] == "" {
			assert.Nil(s, result.Failure, "result %d", i)
		} else if assert.NotNil(s, result.Failure, "result %d should fail with %s", i, want[i]) {
			for part := range strings.SplitSeq(want[i], "…") {
				assert.Contains(s, string(result.Failure.Category)+": "+result.Failure.Message, part)
			}
		}
	}
}

func (s subject) succeed(results []connector.Result) (records []item.Object) {
	s.Helper()
	for _, result := range results {
		require.Nil(s, result.Failure)
		records = append(records, result.Record)
	}
	return records
}

func TestConformance(t *testing.T) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, db *sqltest.DB) {
		connectortest.Destination(t, func(t *testing.T) connector.Destination {
			db.Exec("DROP TABLE IF EXISTS records", "CREATE TABLE records (id varchar(200) PRIMARY KEY, name text, note text, count bigint, price "+
				db.Pick("numeric(19, 2)", "decimal(19, 2)", "decimal text")+")")
			return open(t, db.URL, "records").d
		})
	})
}

func isTransient(err error) bool {
	_, ok := errors.AsType[*connector.Transient](err)
	return ok
}
