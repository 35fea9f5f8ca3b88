package definition_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/destinations/httpdest"
)

// withHTTP adds a line under the destination's `http`, and one beside it.
func withHTTP(under, beside string) string {
	return plain + "          " + strings.ReplaceAll(under, "API", "http://destination.test") + "\n        " + beside + "\n"
}

func TestHTTPDestinationsThatCannotWork(t *testing.T) {
	const create = "create: {}\n          "
	for _, c := range []struct{ under, beside, want string }{
		{"format: xml", "", "it must be json or form"},
		{"update: {method: MERGE}", "", "it must be GET, POST"},
		{"update: {method: GET}", "", "update cannot use GET"},
		{"read: {method: DELETE}", "", "read cannot use DELETE"},
		{"read: {method: GET, body: .}", "", "body cannot be sent with GET"},
		{"read: {url: 'http://other.test/{id}'}", "", "another host"},
		{"delete: {url: 'API/all'}", "", "delete that does not name one record"},
		{"delete: {url: 'API/{org}/{id}'}", "", "has {org} in the url of delete"},
		{"create: {idempotency_header: 'a b'}", "", "name of a header"},
		{"create: {idempotency_window: 1h}", "", "does nothing without idempotency_header"},
		{"create: {idempotency_header: K}\n          headers: {k: fixed}", "", "every create the same token"},
		{"find: {url: 'API/?e={e}'}", "", "add create"},
		{create + "find: {}", "", `find needs "url"`},
		{create + "find: {url: 'API/all'}", "", "nothing to look for"},
		{"", "match: [name]", "add create and find"},
		{create, "match: [name]", "add find"},
		{"batch: {size: 5}", "", "needs at least one of"},
		{"batch: {update: {}}", "", `update needs "url"`},
		{"batch: {update: {url: 'API/{id}'}}", "", "cannot take the {field} of one"},
		{"batch: {update: {url: 'API/{keys}'}}", "", "cannot take {keys}"},
		{"batch: {read: {url: 'API/b', method: GET}}", "", "needs {keys}"},
		{"batch: {read: {url: 'API/{keys}'}}", "key: [id, org]", "a key of one field"},
		{"batch: {update: {url: 'API/b', method: DELETE}}", "", "DELETE only to delete"},
		{"batch: {update: {url: 'API/b', format: form}}", "", "a form cannot be an array"},
		{"body: '{a: .}'\n          batch: {update: {url: 'API/b'}}", "", "needs a body of its own"},
	} {
		_, err := parseWith(withHTTP(c.under, c.beside), nil)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestFindAddsItsFieldsToMatch(t *testing.T) {
	text := withHTTP("create: {idempotency_header: K}\n          find: {url: 'API/?e={email}'}", "match: [name]\n        owned: true")
	m := migrationOf(t, strings.NewReplacer("'{id, name}'", ".", "identity: .id", "identity: .n").Replace(text), nil)
	d := m.Destinations[0]
	require.Equal(t, []string{"name", "email"}, d.Match)
	assert.Equal(t, "http://destination.test", d.Connector.Config.(*httpdest.Config).Create.URL)
	assert.Equal(t, 24*time.Hour, d.Connector.Config.(*httpdest.Config).Create.IdempotencyWindow)
	assert.NotContains(t, m.Input().Env.Reads, "id")
}
