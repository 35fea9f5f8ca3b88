package mongodb

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/jetferry/jetferry/connector"
)

const (
	// serverWait is how long a request waits for a primary, unless the URL says otherwise.
	serverWait = 10 * time.Second
	closeWait  = 2 * time.Second
)

// A databaseURL is a URL without its credentials and options.
type databaseURL struct{ scheme, hosts, name string }

func (u databaseURL) String() string { return u.scheme + "://" + u.hosts + "/" + u.name }

var (
	urlParts = regexp.MustCompile(`^(mongodb(?:\+srv)?)://(?:([^/@:]*(?::[^/@:]*)?)@)?([^/@?]+)(?:/([^/@?]*))?(?:\?.*)?$`)
	port     = regexp.MustCompile(`:\d+$`)
)

// parseURL stands in for the driver's parser, which looks up SRV records and reads TLS files.
// Its errors repeat nothing of the URL.
func parseURL(raw string) (databaseURL, error) {
	parts := urlParts.FindStringSubmatch(raw)
	if parts == nil {
		return databaseURL{}, connector.BadSetting("url", "must be like mongodb://user:password@host/database, with any of : / @ %% in the password percent-encoded")
	}
	if _, err := url.PathUnescape(parts[2]); err != nil {
		return databaseURL{}, connector.BadSetting("url", "has a %% in its user or password; write it as %%25")
	}
	name, err := url.PathUnescape(parts[4])
	if err != nil || name == "" {
		return databaseURL{}, connector.BadSetting("url", "names no database; add one after the host, as in mongodb://host/shop")
	}
	hosts := strings.Split(strings.ToLower(parts[3]), ",")
	for i, host := range hosts {
		if parts[1] == "mongodb" && !port.MatchString(host) {
			hosts[i] += ":27017"
		}
	}
	slices.Sort(hosts)
	return databaseURL{scheme: parts[1], hosts: strings.Join(hosts, ","), name: name}, nil
}

// A client connects to a collection when it is first used.
type client struct {
	Location
	database databaseURL

	mu     sync.Mutex
	opened *mongo.Collection
}

func newClient(location Location) (*client, error) {
	database, err := parseURL(location.URL)
	return &client{Location: location, database: database}, err
}

// String names the collection in a message.
func (c *client) String() string { return fmt.Sprintf("collection %q", c.Collection) }

func (c *client) collection(ctx context.Context) (*mongo.Collection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opened != nil {
		return c.opened, nil
	}
	settings := options.Client().SetAppName("jetferry").SetServerSelectionTimeout(serverWait).ApplyURI(c.URL)
	// A secondary may lack documents. The driver's own retries of a write would not ask for a permit.
	settings.SetReadPreference(readpref.Primary()).SetRetryWrites(false)
	// timeoutMS would limit the whole life of a cursor.
	settings.Timeout = nil
	connected, err := mongo.Connect(settings)
	if err != nil {
		return nil, err
	}
	var hello struct{ Hosts, Passives, Arbiters []string }
	database := connected.Database(c.database.name)
	if err := database.RunCommand(ctx, bson.D{{Key: "hello", Value: 1}}).Decode(&hello); err != nil {
		return nil, errors.Join(withLoginHint(err), disconnect(connected))
	}
	concern := atLeastMajority(settings.WriteConcern, len(hello.Hosts)+len(hello.Passives)+len(hello.Arbiters))
	c.opened = database.Collection(c.Collection, options.Collection().SetWriteConcern(concern))
	return c.opened, nil
}

// atLeastMajority keeps the URL's write concern if it names a tag, or more than half of a replica set's members.
func atLeastMajority(given *writeconcern.WriteConcern, members int) *writeconcern.WriteConcern {
	concern := writeconcern.Majority()
	if given == nil {
		return concern
	}
	if given.Journal != nil && *given.Journal {
		concern.Journal = given.Journal
	}
	switch w := given.W.(type) {
	case string:
		concern.W = w
	case int:
		if members > 0 && w > members/2+1 {
			// Unlike "majority", a number does not wait for the journal by itself.
			concern.W, concern.Journal = w, new(true)
		}
	}
	return concern
}

func withLoginHint(err error) error {
	if strings.Contains(err.Error(), "AuthenticationFailed") {
		return fmt.Errorf("%w; check the user and the password, and add ?authSource=admin to the url if the user was made in that database", err)
	}
	return err
}

// Close ends the connections.
func (c *client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.opened == nil {
		return nil
	}
	connected := c.opened.Database().Client()
	c.opened = nil
	return disconnect(connected)
}

func disconnect(connected *mongo.Client) error {
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	return connected.Disconnect(ctx)
}

// transientCodes are the server's errors that say nothing about a request's documents, and may pass.
var transientCodes = []int{
	6, 7, 89, 9001, // a shard cannot be reached
	24, 50, 64, 112, 262, // a lock, the request or its write concern timed out, or writes conflicted
	91, 11600, 11601, // the server shuts down, or the operation was killed
	133, 134, 189, 10107, 11602, 13435, 13436, // there is no primary, or another one
}

const maxTimeExpired = 50

// isTimeout adds to the driver's test the time limit that a bulk reports for one statement or for its write concern.
func isTimeout(err error) bool {
	server, ok := errors.AsType[mongo.ServerError](err)
	return mongo.IsTimeout(err) || ok && server.HasErrorCode(maxTimeExpired)
}

func isTransient(err error) bool {
	if mongo.IsNetworkError(err) || mongo.IsTimeout(err) {
		return true
	}
	server, ok := errors.AsType[mongo.ServerError](err)
	return ok && slices.ContainsFunc(transientCodes, server.HasErrorCode)
}
