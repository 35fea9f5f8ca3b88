package connector_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/connector/connectortest"
)

// faultyStore is a memoryStore whose calls can fail before or after they take effect.
type faultyStore struct {
	memoryStore
	mu    sync.Mutex
	calls []string
	// before and after give the errors of calls, by their number from 1.
	before, after map[int]error
}

func (f *faultyStore) call(name string, do func()) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, name)
	if err := f.before[len(f.calls)]; err != nil {
		return err
	}
	do()
	return f.after[len(f.calls)]
}

func (f *faultyStore) Get(ctx context.Context, key string) (value []byte, found bool, err error) {
	err = f.call("get", func() { value, found, _ = f.memoryStore.Get(ctx, key) })
	return value, found, err
}

func (f *faultyStore) Put(ctx context.Context, key string, value []byte) error {
	return f.call("put", func() { _ = f.memoryStore.Put(ctx, key, value) })
}

func (f *faultyStore) Delete(ctx context.Context, key string) error {
	return f.call("delete", func() { _ = f.memoryStore.Delete(ctx, key) })
}

func holding(value string) *faultyStore {
	store := &faultyStore{}
	if value != "" {
		store.values.Store("a", []byte(value))
	}
	return store
}

func (f *faultyStore) value() string {
	value, _, _ := f.memoryStore.Get(context.Background(), "a")
	return string(value)
}

func over(t *testing.T, store connector.Store, env connector.Env) connector.Direct {
	d, err := connector.FromStore(store, env, connector.StoreOptions{Address: "memory://user:secret@here"})
	require.NoError(t, err)
	return d.(connector.Direct)
}

func object(text string) connector.Object {
	v, _ := connector.Decode([]byte(text))
	record, _ := v.(connector.Object)
	return record
}

// about makes the request to write a record under the key "a", after a read that gave current.
func about(record, current string) []connector.Request {
	return []connector.Request{{Key: connector.Object{"id": "a"}, Record: object(record), Current: object(current)}}
}

func TestAStorePassesTheSuite(t *testing.T) {
	connectortest.Destination(t, func(t *testing.T) connector.Destination { return over(t, &memoryStore{}, connectortest.Env()) })
}

func TestAStoreNeedsAnAddressAndHidesItsPassword(t *testing.T) {
	_, err := connector.FromStore(&memoryStore{}, connectortest.Env(), connector.StoreOptions{})
	require.ErrorContains(t, err, "Address")
	assert.Equal(t, "memory://here", over(t, &memoryStore{}, connectortest.Env()).Traits().Address)
}

func TestKeysOfSeveralFieldsStayApart(t *testing.T) {
	env := connectortest.Env()
	env.Key = []string{"a", "b"}
	names, err := over(t, &memoryStore{}, env).Canonical(t.Context(), []connector.Object{
		{"a": "x/y", "b": "z"}, {"a": "x", "b": "y/z"}, {"a": json.Number("7"), "b": "é"}, {"a": "x", "b": ""}, {"a": "x", "b": []any{}},
	})
	require.NoError(t, err)
	assert.Equal(t, []connector.Name{{Text: "x%2Fy/z"}, {Text: "x/y%2Fz"}, {Text: "7/%C3%A9"}}, names[:3])
	assert.ErrorContains(t, names[3].Failure, `"b" is ""`)
	assert.ErrorContains(t, names[4].Failure, `"b" is []`)
}

func TestAWriteDestroysNothingOfOthers(t *testing.T) {
	for name, c := range map[string]struct {
		stored, current, want string
		failure               connector.Category
	}{
		"their text stays":            {`{ "z": 1.10, "n": 1 }`, `{"z":1.10,"n":1}`, `{ "z": 1.10, "n": 2 }`, ""},
		"another field was edited":    {`{"n":1,"z":"new"}`, `{"n":1,"z":"old"}`, `{"n":2,"z":"new"}`, ""},
		"the written field was too":   {`{"n":5}`, `{"n":1}`, `{"n":5}`, connector.Conflict},
		"the record has just come":    {`{"z":1}`, ``, `{"z":1}`, connector.Conflict},
		"the record has just gone":    {``, `{"n":1}`, ``, connector.Conflict},
		"the value is no JSON object": {`plain text`, ``, `plain text`, connector.Rejected},
	} {
		store := holding(c.stored)
		results, err := over(t, store, connectortest.Env()).Write(t.Context(), about(`{"n":2}`, c.current))
		require.NoError(t, err, name)
		assert.Equal(t, c.want, store.value(), name)
		if c.failure == "" {
			assert.Equal(t, connector.Result{Done: true, Record: object(c.want)}, results[0], name)
		} else if assert.NotNil(t, results[0].Failure, name) {
			assert.Equal(t, c.failure, results[0].Failure.Category, name)
		}
	}
}

func TestADeleteSparesARecordThatWasJustEdited(t *testing.T) {
	store := holding(`{"n":1,"z":"new"}`)
	d, requests := over(t, store, connectortest.Env()), about(``, `{"n":1}`)
	results, err := d.Delete(t.Context(), requests)
	require.NoError(t, err)
	require.ErrorContains(t, results[0].Failure, "someone changed")
	require.NotEmpty(t, store.value())

	requests[0].Force = true
	results, err = d.Delete(t.Context(), requests)
	require.NoError(t, err)
	assert.Equal(t, connector.Result{Done: true}, results[0])
	assert.Empty(t, store.value())
}

// Whichever calls fail, a result that is neither done nor unsure must mean that nothing was stored.
func TestNoFaultHidesAWrite(t *testing.T) {
	plain, final := errors.New("connection reset"), connector.Fail(connector.Rejected, "no")
	faults := []error{nil, plain, final, &connector.Transient{Err: plain}, &net.OpError{Op: "dial", Err: plain}}
	synctest.Test(t, func(t *testing.T) {
		for first := 1; first <= 3; first++ {
			for second := first + 1; second <= 6; second++ {
				for _, lost := range faults {
					for _, refused := range faults {
						store := holding("")
						store.before = map[int]error{second: refused}
						if !errors.Is(lost, final) {
							store.after = map[int]error{first: lost}
						}
						results, _ := over(t, store, connectortest.Env()).Write(t.Context(), about(`{"n":2}`, ``))
						written := store.value() != ""
						if results[0].Done {
							assert.True(t, written, store.calls)
						} else if written {
							assert.True(t, results[0].Unsure, "%v, with %v at %d and %v at %d", store.calls, lost, first, refused, second)
						}
					}
				}
			}
		}
	})
}

func TestAnOwnedStoreIsOnlyWritten(t *testing.T) {
	store, env := holding(`{"z":1}`), connectortest.Env()
	env.Owned = true
	_, err := over(t, store, env).Write(t.Context(), about(`{"n":2}`, ``))
	require.NoError(t, err)
	assert.Equal(t, []string{"put"}, store.calls)
	assert.JSONEq(t, `{"n":2}`, store.value())
}

func TestEveryCallWaitsForTheRate(t *testing.T) {
	store, env, waits := holding(""), connectortest.Env(), 0
	env.Wait = func(context.Context) error {
		waits++
		return nil
	}
	_, err := over(t, store, env).Write(t.Context(), about(`{"n":2}`, ``))
	require.NoError(t, err)
	assert.Equal(t, []string{"get", "put", "get"}, store.calls)
	assert.Equal(t, 3, waits)
}

type stalledStore struct{ memoryStore }

func (*stalledStore) Put(ctx context.Context, _ string, _ []byte) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAStalledPutTimesOutAndMayStillLand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		defer slog.SetDefault(slog.Default())
		slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil)))
		d := over(t, &stalledStore{}, connectortest.Env())
		results, err := d.Write(t.Context(), about(`{"n":2}`, ``))
		require.NoError(t, err)
		assert.Equal(t, connector.Unavailable, results[0].Failure.Category)
		assert.True(t, results[0].Unsure && results[0].Interrupted)
		assert.Equal(t, 10*time.Second, d.Traits().WriteTimeout)
		assert.Regexp(t, "WARN.*tried again.*deadline exceeded", logged.String())
	})
}
