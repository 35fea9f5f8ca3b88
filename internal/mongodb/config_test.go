package mongodb

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/mapping"
)

func TestTheAddressHasNoCredentials(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"mongodb://ann:s3cr%40t@LOCALHOST/shop?authMechanismProperties=A:b@c": "mongodb://localhost:27017/shop/things",
		"mongodb://[::1]:2,127.0.0.1:1/shop":                                  "mongodb://127.0.0.1:1,[::1]:2/shop/things",
		// The driver refuses this host at once, so building must not have asked it.
		"mongodb+srv://ann:s3cret@127.0.0.1:1/shop": "mongodb+srv://127.0.0.1:1/shop/things",
	} {
		assert.Equal(t, want, newDestination(t, url, "", idField).Traits().Address)
	}
	for _, url := range []string{"mongodb://ann:s3c/ret@localhost/shop", "mongodb://ann:s3c@ret@localhost/shop", "mongodb://ann:s3c%ret@localhost/shop", "mongodb://ann:s3cret@localhost", "s3cret"} {
		_, err := parseURL(url)
		require.Error(t, err, url)
		assert.NotContains(t, err.Error(), "s3c")
	}
}

func TestTheWriteConcernIsAtLeastMajority(t *testing.T) {
	t.Parallel()
	for given, want := range map[any]any{nil: "majority", 0: "majority", 1: "majority", 2: "majority", 3: "majority", 4: 4, "regions": "regions"} {
		concern := atLeastMajority(&writeconcern.WriteConcern{W: given, Journal: new(false)}, 5)
		assert.Equal(t, want, concern.W)
		assert.NotEqual(t, new(false), concern.Journal)
	}
}

func TestUnfitKeysAreRefused(t *testing.T) {
	t.Parallel()
	for _, options := range []connector.Options{{Key: []string{"a.b"}}, {Key: []string{"$where"}}, {Key: []string{"email"}, Owned: true}} {
		_, err := new(DestinationConfig).Describe(options)
		assert.Error(t, err, options.Key)
	}
}

func TestTypesNameFieldsOfTheMap(t *testing.T) {
	t.Parallel()
	describe := func(jq, path string) error {
		expr, err := mapping.Scope{}.Compile(jq)
		require.NoError(t, err)
		_, err = (&DestinationConfig{Types: map[string]FieldType{path: {}}}).Describe(connector.Options{Map: expr})
		return err
	}
	for _, path := range []string{"joined", "account.balance", "a.b"} {
		assert.NoError(t, describe(`{joined, account: {balance}, "a.b": 1}`, path))
	}
	for _, path := range []string{"joind", "join", "joined_at", "balance"} {
		assert.ErrorContains(t, describe(`{joined, account: {balance}}`, path), "no such field", path)
		assert.NoError(t, describe(".", path))
	}
}

func TestPlaceholdersStandOnlyForValues(t *testing.T) {
	t.Parallel()
	for filter, want := range map[string]string{
		`{"$where": {key}}`:                   "cannot be bound as a value",
		`{"$where": "this.a == {key}"}`:       "inside a longer string",
		`{"$expr": {"$eq": ["$a", {key}]}}`:   "cannot be bound as a value",
		`{"a": {"$regex": {key}}}`:            "cannot be bound as a value",
		`{"a": {"b": {key}}}`:                 "cannot be bound as a value",
		`{"a": {"$code": {key}}}`:             "cannot be bound as a value",
		`{"{key}": 1}`:                        "cannot be bound as a value",
		`{"a": {keys}}`:                       `write {"$in": {keys}}`,
		`{"a": {id}}`:                         "not given",
		`{status: "paid"}`:                    "Extended JSON",
		`{"status": "paid"}, {"kind": "one"}`: "Extended JSON",
		`[1]`:                                 "Extended JSON",
		`null`:                                "Extended JSON",
	} {
		_, err := parseFilter(filter, connector.JoinSource)
		assert.ErrorContains(t, err, want, filter)
	}
	f, err := parseFilter(`{"a": "{owner.id}", "b": {"$regex": "^\\p{L}{2}"}, "c": {}}`, connector.ChildSource)
	require.NoError(t, err)
	assert.Equal(t, []string{"owner.id"}, f.placeholders)
}
