package connectortest

import (
	"encoding/json"
	"errors"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
)

func lists(s subject) {
	lister, ok := s.d.(connector.Lister)
	if !ok {
		return
	}
	var listed []connector.Object
	collect := func(key connector.Object) error {
		listed = append(listed, key)
		return nil
	}
	err := lister.List(s.Context(), collect)
	if errors.Is(err, errors.ErrUnsupported) {
		return
	}
	require.NoError(s, err)
	require.Empty(s, listed)

	var written []connector.Object
	for _, id := range []string{"a", "b c", "d/e", "%2F", "é.json", ".jetferry", "7", "gone"} {
		s.write(connector.Object{"id": id, "name": "x"})
		written = append(written, connector.Object{"id": id})
	}
	last := len(written) - 1
	s.done(connector.Records.Delete, request(written[last]))
	require.NoError(s, lister.List(s.Context(), collect))
	want, err := s.d.Canonical(s.Context(), written[:last])
	require.NoError(s, err)
	got, err := s.d.Canonical(s.Context(), listed)
	require.NoError(s, err)
	assert.ElementsMatch(s, want, got)

	stop, calls := errors.New("stop"), 0
	assert.ErrorIs(s, lister.List(s.Context(), func(connector.Object) error {
		calls++
		return stop
	}), stop)
	assert.Equal(s, 1, calls)
}

func comparisons(s subject) {
	comparer, ok := s.d.(connector.Comparer)
	if !ok {
		return
	}
	s.write(connector.Object{"id": "a", "name": "x", "note": "text", "price": json.Number("7.50")})
	results, err := comparer.Compare(s.Context(), []connector.Request{
		request(connector.Object{"id": "a", "name": "x", "price": json.Number("7.5")}),
		request(connector.Object{"id": "b", "name": "x"}),
		request(connector.Object{"id": "a", "name": "X", "note": nil, "price": json.Number("7.5")}),
	})
	require.NoError(s, err)
	require.Len(s, results, 3)
	for _, result := range results {
		require.True(s, result.Done)
	}
	assert.Empty(s, results[0].Differing)
	assert.Equal(s, "text", results[0].Record["note"], "a field that was not given is shown")
	assert.Nil(s, results[1].Record)
	assert.ElementsMatch(s, []string{"name", "note"}, results[2].Differing)
	assert.Equal(s, "x", results[2].Record["name"])
}
