package connector_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/connector/connectortest"
)

type listingStore struct{ memoryStore }

func (s *listingStore) List(_ context.Context, each func(key string) error) error {
	for key := range s.values.Range {
		if err := each(key.(string)); err != nil {
			return err
		}
	}
	return nil
}

func TestAStoreThatListsPassesTheSuite(t *testing.T) {
	connectortest.Destination(t, func(t *testing.T) connector.Destination { return over(t, &listingStore{}, connectortest.Env()) })
}

func TestAStoreListsOnlyKeysThatARecordCouldHave(t *testing.T) {
	store, env := &listingStore{}, connectortest.Env()
	for _, key := range []string{"a%2Fb/c", "one", "a/b/c", "%zz/c"} {
		store.values.Store(key, []byte("{}"))
	}
	env.Key = []string{"x", "y"}
	var keys []connector.Object
	collect := func(key connector.Object) error {
		keys = append(keys, key)
		return nil
	}
	require.NoError(t, over(t, store, env).(connector.Lister).List(t.Context(), collect))
	assert.Equal(t, []connector.Object{{"x": "a/b", "y": "c"}}, keys)
	assert.ErrorIs(t, over(t, &memoryStore{}, env).(connector.Lister).List(t.Context(), collect), errors.ErrUnsupported)
}
