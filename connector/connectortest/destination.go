package connectortest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// Destination checks the contract of connector.Destination.
//
// open is called for each check, and gives an empty destination, as built with [Env]. Its records have
// the text key `id` (up to 200 characters of any kind), the texts `name` and `note`, the 64-bit
// integer `count` and the decimal `price` (19 digits, 2 of them after the point).
func Destination(t *testing.T, open func(t *testing.T) connector.Destination) {
	for name, check := range map[string]func(subject){
		"values arrive exactly":              exactValues,
		"a missing field is left alone":      partialWrites,
		"writes and deletes can be repeated": repeatedWrites,
		"what was read can be restored":      restores,
		"awkward keys stay distinct":         awkwardKeys,
		"results keep the order":             concurrentBatches,
		"a key may be read several times":    repeatedReads,
		"results fit the traits":             resultsFitTraits,
		"an inexact value is pointed out":    inexactValues,
		"a list has every key once":          lists,
		"a comparison is exact":              comparisons,
		"nothing starts after cancellation":  cancellation,
		"nothing lands without a permit":     permits,
	} {
		t.Run(name, func(t *testing.T) {
			d := open(t)
			defer func() { assert.NoError(t, d.Close()) }()
			require.Equal(t, []string{"id"}, d.Traits().Key)
			require.NotEmpty(t, d.Traits().Address)
			check(subject{t, d})
		})
	}
}

type subject struct {
	*testing.T
	d connector.Destination
}

type method func(connector.Records, context.Context, []connector.Request) ([]connector.Result, error)

func (s subject) try(ctx context.Context, call method, requests []connector.Request) ([]connector.Result, error) {
	if direct, ok := s.d.(connector.Direct); ok {
		return call(direct, ctx, requests)
	}
	tx, err := s.d.(connector.Transactional).Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	results, err := call(tx, ctx, requests)
	if err != nil {
		return nil, err
	}
	if err := tx.Commit(ctx); err != nil {
		return nil, err
	}
	return results, nil
}

// done makes a call whose requests must all succeed.
func (s subject) done(call method, requests ...connector.Request) []connector.Result {
	results, err := s.try(s.Context(), call, requests)
	require.NoError(s, err)
	require.Len(s, results, len(requests))
	for _, result := range results {
		if result.Failure != nil {
			s.Fatalf("a request failed as %s: %s", result.Failure.Category, result.Failure.Message)
		}
		require.True(s, result.Done)
		require.Empty(s, result.Differing)
	}
	return results
}

func (s subject) must(call method, requests ...connector.Request) []connector.Object {
	records := make([]connector.Object, len(requests))
	for i, result := range s.done(call, requests...) {
		records[i] = result.Record
	}
	return records
}

func request(record connector.Object) connector.Request {
	return connector.Request{Key: connector.Object{"id": record["id"]}, Record: record}
}

func (s subject) read(id string) connector.Object {
	return s.must(connector.Records.Read, request(connector.Object{"id": id}))[0]
}

func (s subject) write(record connector.Object) connector.Object {
	r := request(record)
	r.Current = s.read(record["id"].(string))
	return s.must(connector.Records.Write, r)[0]
}

func (s subject) holds(want, got connector.Object) {
	s.Helper()
	for name, value := range want {
		assert.Equal(s, item.Preview(value), item.Preview(got[name]), name)
	}
}

func exactValues(s subject) {
	record := connector.Object{
		"id": "007", "name": "é \"q\" 'a' \\ \n 😀", "note": nil,
		"count": json.Number("9007199254740993"), "price": json.Number("12345678901234567.89"),
	}
	assert.Nil(s, s.read("007"))
	stored := s.write(record)
	s.holds(record, stored)
	assert.Equal(s, stored, s.read("007"))
	assert.Nil(s, s.read("7"))
}

func partialWrites(s subject) {
	s.write(connector.Object{"id": "a", "name": "x", "note": "x"})
	s.write(connector.Object{"id": "a", "name": ""})
	s.holds(connector.Object{"name": "", "note": "x"}, s.read("a"))
	s.write(connector.Object{"id": "a", "note": nil})
	s.holds(connector.Object{"name": "", "note": nil}, s.read("a"))
}

func repeatedWrites(s subject) {
	record := connector.Object{"id": "a", "name": "x"}
	assert.Equal(s, s.write(record), s.write(record))
	for range 2 {
		s.must(connector.Records.Delete, request(record))
		assert.Nil(s, s.read("a"), "the record is still there after Delete")
	}
}

func restores(s subject) {
	before := s.write(connector.Object{"id": "a", "name": "theirs", "price": json.Number("0.10")})
	current := s.write(connector.Object{"id": "a", "name": "ours", "note": "ours", "price": nil})
	r := request(maps.Clone(before))
	r.Current, r.Restore = current, true
	if _, had := before["note"]; !had {
		r.Unset = []string{"note"}
	}
	s.must(connector.Records.Write, r)
	assert.Equal(s, before, s.read("a"))
}

func awkwardKeys(s subject) {
	ids := []string{"a.b", "a b", "a+b", "*", ">", "é", "../x", "x", "a/b", "a%2Fb", "a?b=c", "a#b", "a'b", `a"b`, `a\b`, strings.Repeat("é", 200)}
	names := map[string]bool{}
	for _, id := range ids {
		s.write(connector.Object{"id": id, "name": id})
		canonical, err := s.d.Canonical(s.Context(), []connector.Object{{"id": id}})
		require.NoError(s, err)
		require.Nil(s, canonical[0].Failure)
		names[canonical[0].Text] = true
	}
	assert.Len(s, names, len(ids))
	for _, id := range ids {
		assert.Equal(s, id, s.read(id)["name"])
	}
	canonical, err := s.d.Canonical(s.Context(), []connector.Object{s.converted(connector.Object{"id": json.Number("7")}), s.converted(connector.Object{"id": "7"})})
	require.NoError(s, err)
	assert.Equal(s, canonical[0], canonical[1])
}

// converted gives a record as the engine would hand it to the destination.
func (s subject) converted(record connector.Object) connector.Object {
	converter, ok := s.d.(connector.Converter)
	if !ok {
		return record
	}
	conversion, err := converter.Conversion(s.Context())
	require.NoError(s, err)
	converted, failure := conversion.Convert(record, connector.Typed{Value: record})
	require.Nil(s, failure)
	return converted
}

func concurrentBatches(s subject) {
	// A destination that cannot write at all fails here, and not once for each record.
	s.write(connector.Object{"id": "first"})
	batches := make([][]connector.Request, 3)
	var writers sync.WaitGroup
	for b := range batches {
		for i := range 40 {
			id := fmt.Sprintf("%d-%d", 40-i, b)
			batches[b] = append(batches[b], request(connector.Object{"id": id, "name": id}))
		}
		writers.Go(func() {
			results, err := s.try(s.Context(), connector.Records.Write, batches[b])
			assert.NoError(s, err)
			for i, result := range results {
				s.holds(batches[b][i].Record, result.Record)
			}
		})
	}
	writers.Wait()
	for _, batch := range batches {
		for i, record := range s.must(connector.Records.Read, batch...) {
			s.holds(batch[i].Record, record)
		}
	}
}

// writesNothing checks that requests which were not attempted have the zero Result, even beside an error.
func (s subject) writesNothing(ctx context.Context) {
	stored := s.write(connector.Object{"id": "b"})
	remove := request(stored)
	remove.Current = stored
	writes, _ := s.try(ctx, connector.Records.Write, []connector.Request{request(connector.Object{"id": "a"})})
	deletes, _ := s.try(ctx, connector.Records.Delete, []connector.Request{remove})
	for _, result := range append(writes, deletes...) {
		assert.Zero(s, result)
	}
	assert.Nil(s, s.read("a"))
	assert.Equal(s, stored, s.read("b"))
}

func cancellation(s subject) {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	s.writesNothing(ctx)
}

func permits(s subject) {
	s.writesNothing(connector.WithPermit(s.Context(), func() error { return errors.New("lapsed") }))
}
