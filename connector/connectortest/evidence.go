package connectortest

import (
	"encoding/json"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

func repeatedReads(s subject) {
	stored := s.write(connector.Object{"id": "a", "name": "x"})
	present, absent := request(stored), request(connector.Object{"id": "b"})
	assert.Equal(s, []connector.Object{stored, nil, stored, nil}, s.must(connector.Records.Read, present, absent, present, absent))
}

func resultsFitTraits(s subject) {
	traits := s.d.Traits()
	stored := s.write(connector.Object{"id": "a", "name": "x"})
	results := s.done(connector.Records.Read, request(stored), request(connector.Object{"id": "b"}), request(connector.Object{"id": "c"}))
	assert.Empty(s, results[0].Absence)
	assert.Equal(s, traits.View != "", results[0].Raw != nil, "Raw comes with a view")
	assert.Equal(s, results[1].Absence, results[2].Absence, "an absence looks the same for every key")
	if !traits.NeedsWitness {
		assert.Empty(s, results[1].Absence)
	}
}

// inexactValues writes a price with too many digits, which must be kept, refused or listed in Differing.
func inexactValues(s subject) {
	if !s.d.Traits().Literal {
		// The engine compares the values itself.
		return
	}
	record := connector.Object{"id": "a", "name": "x", "price": json.Number("1.239")}
	results, err := s.try(s.Context(), connector.Records.Write, []connector.Request{request(record)})
	require.NoError(s, err)
	switch result, stored := results[0], s.read("a"); {
	case result.Failure != nil:
		assert.False(s, result.Done)
		assert.Nil(s, stored)
	case item.Preview(stored["price"]) == "1.239":
		assert.Empty(s, result.Differing)
	default:
		assert.Equal(s, []string{"price"}, result.Differing)
	}
}
