package mongodb

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/connector/connectortest"
	"github.com/jetferry/jetferry/internal/mongodb/mongotest"
)

// The tests in e2e use a standalone server.
var server = mongotest.Server{ReplicaSet: true}

var doc = mongotest.D

func TestMain(m *testing.M) {
	code := m.Run()
	server.Stop()
	os.Exit(code)
}

func settings(url, more string) string {
	return fmt.Sprintf("{url: %q, collection: things, %s}", url, more)
}

func parse(t *testing.T, text string) connector.Object {
	t.Helper()
	v, err := connector.Decode([]byte(text))
	require.NoError(t, err)
	return v.(connector.Object)
}

func encode(t *testing.T, v any) string {
	t.Helper()
	text, err := connector.Encode(v)
	require.NoError(t, err)
	return string(text)
}

func marshal(t testing.TB, document bson.D) bson.Raw {
	t.Helper()
	raw, err := bson.Marshal(document)
	require.NoError(t, err)
	return raw
}

func newDestination(t testing.TB, url, more string, key ...string) *destination {
	t.Helper()
	env := connectortest.Env()
	env.Key = key
	d, err := NewDestination(connectortest.Config[DestinationConfig](t, settings(url, more)), env)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return d.(*destination)
}

// failCommand makes the server fail the next commands of this database's connections.
// There is one such fail point, so tests that use it do not run in parallel.
func failCommand(t *testing.T, db mongotest.Database, times int, command string, how ...any) {
	admin := mongotest.Database{Database: db.Client().Database("admin")}
	data := doc(append([]any{"failCommands", bson.A{command}, "appName", db.Name()}, how...)...)
	admin.Run(t, "configureFailPoint", "failCommand", "mode", doc("times", times), "data", data)
}
