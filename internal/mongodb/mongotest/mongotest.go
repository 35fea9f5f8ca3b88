// Package mongotest gives tests a real MongoDB server on loopback.
package mongotest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/jetferry/jetferry/internal/testdaemon"
)

// programVariable names a mongod that is not on the PATH.
const programVariable = "JETFERRY_TEST_MONGOD"

// A Server is started by the first test that needs it. Its zero value is a standalone server.
type Server struct {
	// ReplicaSet makes it the one member of a replica set.
	ReplicaSet bool

	once   sync.Once
	err    error
	daemon *testdaemon.Daemon
	client *mongo.Client
}

// A Database is empty and belongs to one test.
type Database struct {
	*mongo.Database
	// URL has the database's name as its appName too, by which a fail point can pick its connections.
	URL string
}

// NewDatabase skips the test if mongod is not installed, and fails it if that is so in CI.
func (s *Server) NewDatabase(t testing.TB) Database {
	t.Helper()
	program := os.Getenv(programVariable)
	if program == "" {
		program, _ = exec.LookPath("mongod")
	}
	if program == "" {
		require.NotEqual(t, "true", os.Getenv("CI"), "mongod is not on the PATH, and %s is not set", programVariable)
		t.Skipf("mongod is not on the PATH, and %s is not set", programVariable)
	}
	s.once.Do(func() { s.err = s.start(program) })
	require.NoError(t, s.err)
	name := "test" + rand.Text()[:10]
	return Database{s.client.Database(name), fmt.Sprintf("mongodb://%s/%s?appName=%[2]s", s.daemon.Address(), name)}
}

// Stop ends the server and removes its folder. Call it when the tests have run.
func (s *Server) Stop() {
	if s.client != nil {
		_ = s.client.Disconnect(context.Background())
	}
	if s.daemon != nil {
		s.daemon.Stop()
	}
}

func (s *Server) start(program string) (err error) {
	s.daemon, err = testdaemon.New("mongodb")
	if err != nil {
		return err
	}
	args := []string{
		"--dbpath", s.daemon.Dir, "--bind_ip", "127.0.0.1", "--port", s.daemon.Port, "--nounixsocket",
		"--wiredTigerCacheSizeGB", "0.25", "--setParameter", "enableTestCommands=1", "--setParameter", "diagnosticDataCollectionEnabled=false",
		// A cursor outside any session would time out at once.
		"--setParameter", "cursorTimeoutMillis=1", "--setParameter", "clientCursorMonitorFrequencySecs=1",
	}
	if s.ReplicaSet {
		args = append(args, "--replSet", "test", "--oplogSize", "128")
	}
	if err := s.daemon.Start(program, args...); err != nil {
		return err
	}
	if err := s.awaitPrimary(); err != nil {
		return fmt.Errorf("%w\n%s", err, s.daemon.Log())
	}
	return nil
}

func (s *Server) awaitPrimary() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	s.client, err = mongo.Connect(options.Client().SetHosts([]string{s.daemon.Address()}).SetDirect(true).SetServerSelectionTimeout(2 * time.Minute))
	if err != nil {
		return err
	}
	admin := s.client.Database("admin")
	if s.ReplicaSet {
		config := bson.M{"_id": "test", "members": bson.A{bson.M{"_id": 0, "host": s.daemon.Address()}}}
		if err := admin.RunCommand(ctx, bson.M{"replSetInitiate": config}).Err(); err != nil {
			return err
		}
	}
	for {
		var hello struct {
			Writable bool `bson:"isWritablePrimary"`
		}
		if err := admin.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil || hello.Writable {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}
