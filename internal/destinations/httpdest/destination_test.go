package httpdest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/connector/connectortest"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/testserver"
)

func open(t *testing.T, url string) connector.Destination { return build(t, url, `url: "${API}"`) }

func TestConformance(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		for name, settings := range map[string]string{
			"PUT":    rest + `, list: {url: "${API}/records"}`,
			"PATCH":  rest + ", update: {method: PATCH}",
			"create": restCreate + ", update: {method: PATCH}",
			"batch":  restBatch,
			"view":   rest + ", record: 'select(.active != false)'",
		} {
			t.Run(name, func(t *testing.T) {
				connectortest.Destination(t, func(t *testing.T) connector.Destination { return newRig(t, settings).d })
			})
		}
	})
}

func TestCreatorConformance(t *testing.T) {
	t.Parallel()
	testserver.Each(t, func(t *testing.T) {
		for name, settings := range map[string][]string{
			"token": {stripe}, "find": {restSure}, "wrapped": {hubSpot, byEmail}, "batch": {hubSpotBatch, byEmail},
		} {
			t.Run(name, func(t *testing.T) {
				connectortest.Creator(t, func(t *testing.T) (connector.Destination, func() int) {
					r := newRig(t, settings[0], settings[1:]...)
					return r.d, func() int { return len(r.All()) }
				})
			})
		}
	})
}

func TestKeysAreNamedByTheirURL(t *testing.T) {
	names, err := open(t, "http://a.test/{a}-{id}/{+path}").Canonical(t.Context(), []item.Object{
		{"a": "1-2", "id": 3, "path": "x y/z"}, {"a": 1, "id": "2-3", "path": "x y/z"},
		{"a": 1, "id": 2, "path": "x/../y"}, {"a": 1, "id": "..", "path": "x"}, {"a": 1, "id": item.Object{}, "path": "x"},
	})
	require.NoError(t, err)
	assert.Equal(t, []connector.Name{{Text: "1-2-3/x%20y/z"}, {Text: "1-2-3/x%20y/z"}}, names[:2])
	for _, name := range names[2:] {
		assert.NotNil(t, name.Failure)
	}
}

func TestTheAddressSurvivesNewCredentials(t *testing.T) {
	assert.Equal(t, "http://a.test/r/{id}?tenant=1", open(t, "http://ada:pw@a.test/r/{id}?api_key=k1&tenant=1").Traits().Address)
}

func TestMatchValuesHaveNames(t *testing.T) {
	names, err := build(t, "http://a.test", restFind, "match: [org]").Canonical(t.Context(), []item.Object{
		{"email": "a", "org": 7}, {"email": "a", "org": "7"}, {"email": "A", "org": 7}, {"email": "", "org": 7},
	})
	require.NoError(t, err)
	assert.Equal(t, names[0], names[1])
	assert.NotEqual(t, names[0], names[2])
	assert.ErrorContains(t, names[3].Failure, "map it to null")
}

func TestTheWriteFormatFollowsWhatIsSent(t *testing.T) {
	shape := func(address, settings string) string { return build(t, address, rest+settings).traits.WriteFormat }
	assert.Empty(t, shape("http://a.test", ", record: .data, delete: {method: POST}"))
	seen := map[string]string{}
	for _, settings := range []string{
		"", ", format: form", ", body: '{a: .}'", ", body: '{b: .}'", ", update: {method: PATCH}", `, update: {url: "${API}/v2/{id}"}`,
		", create: {}", ", create: {body: '{a: .}'}", ", create: {then_update: true}", ", create: {idempotency_header: K}",
		`, batch: {update: {url: "${API}/b"}}`, `, batch: {update: {url: "${API}/b"}}, update: {method: PATCH}`, `, batch: {create: {url: "${API}/b"}}`,
	} {
		got := shape("http://a.test", settings)
		assert.NotContains(t, seen, got, settings)
		assert.Equal(t, got, shape("https://ada:pw@b.test", settings))
		seen[got] = settings
	}
	assert.NotEqual(t, shape("http://a.test", ", body: '{a: $vars.api}'"), shape("http://b.test", ", body: '{a: $vars.api}'"))
}

func TestTraitsSayWhatCanBeTraced(t *testing.T) {
	const batchToken = rest + `, create: {idempotency_header: K}, batch: {create: {url: "${API}/b"}}`
	for settings, want := range map[string]bool{restCreate: false, restFind: false, restSure: true, stripe: true, batchToken: false} {
		traits := build(t, "http://a.test", settings).traits
		assert.True(t, traits.AssignsKeys)
		assert.Equal(t, want, traits.Traceable, settings)
	}
	assert.Equal(t, 100, build(t, "http://a.test", batchToken).traits.Group)
}
