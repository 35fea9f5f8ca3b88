// Package ddl makes the objects of a database's schema into records, so that creating one is tracked like any write.
// Its source splits a SQL file into statements, and its destination runs each and undoes it with a DROP.
//
// Start at Write in create.go. statement.go finds the object that a statement creates.
package ddl

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/retry"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
)

// The fields of a record. A read gives only the key, since a catalogue does not keep the statement.
const (
	keyField = "object"
	sqlField = "sql"
)

const (
	lockTimeout = time.Minute
	// abandonedAfter is how long a statement whose sender is gone may go on, before its session is ended.
	abandonedAfter = 5 * time.Second
)

// Config is the settings under `ddl` in a destination.
type Config struct {
	URL string `yaml:"url" secret:"url" required:"a postgres://, mysql:// or sqlite: address" doc:"The database. A missing SQLite file is created."`
}

func (c *Config) Check() error { return dialects.CheckURL(c.URL) }

// Doc implements connector.Documented.
func (*Config) Doc() string {
	return "Runs the statements of a <ddl> source, and undoes each with a DROP."
}

// Describe implements connector.DestinationDescriber.
func (*Config) Describe(d connector.Options) (connector.DestinationInfo, error) {
	info := connector.DestinationInfo{DefaultKey: []string{keyField}, Schema: true, ChecksReferrers: true, Unplanned: connector.Unplanned{
		Run:      "whether the database accepts the statements",
		Rollback: "whether anything still uses the objects, as when a table has rows of others",
	}}
	switch {
	case len(d.Key) > 0:
		return info, connector.BadSetting("key", "is always the object that a statement creates; remove it")
	case d.Owned:
		return info, connector.BadSetting("owned", "would let a rollback drop objects of others; remove it")
	}
	return info, nil
}

type destination struct {
	env    connector.Env
	target sqldb.Target
	retry  retry.Policy
	pool   *sqldb.Pool
}

// New builds a destination that is Direct and a Checker. It is not Transactional, since MySQL commits each statement at once.
func New(config Config, env connector.Env) (connector.Destination, error) { return open(config, env) }

func open(config Config, env connector.Env) (*destination, error) {
	target, err := dialects.Parse(config.URL, env.Dir)
	policy := retry.Policy{Retries: env.Retries, Retried: env.Retried}
	return &destination{env: env, target: target, retry: policy, pool: &sqldb.Pool{}}, err
}

// Traits has no WriteTimeout, since a Read waits out any statement that is in doubt.
func (d *destination) Traits() connector.Traits {
	return connector.Traits{Key: []string{keyField}, Address: d.target.Address + " schema", WriteFormat: "ddl", Literal: true, Unread: []string{sqlField}}
}

func (d *destination) Close() error { return d.pool.Close() }

func (d *destination) Canonical(_ context.Context, keys []item.Object) ([]connector.Name, error) {
	return sqldb.Map(keys, func(key item.Object) connector.Name {
		o, failure := objectIn(key)
		return connector.Name{Text: objectText(o), Failure: failure}
	}), nil
}

func objectIn(key item.Object) (sqldb.Object, *item.Failure) {
	text, _ := key[keyField].(string)
	o, ok := parseObject(text)
	if !ok {
		return o, item.Fail(item.Mapping, "%s names no object; give this destination the items of a ddl source as they are", item.Preview(key[keyField]))
	}
	return o, nil
}

// Check implements connector.Checker.
func (d *destination) Check(ctx context.Context, sample []item.Object) error {
	return d.withConn(ctx, func(conn sqldb.Conn) error {
		for _, record := range sample {
			if o, failure := objectIn(record); failure == nil {
				if _, _, err := conn.FindObject(ctx, o); err != nil {
					return fmt.Errorf("%s: %w", objectText(o), err)
				}
			}
		}
		return nil
	})
}

func (d *destination) Read(ctx context.Context, requests []connector.Request) ([]connector.Result, error) {
	results := make([]connector.Result, len(requests))
	for i, request := range requests {
		o, failure := objectIn(request.Key)
		found := false
		if failure == nil {
			err := d.retry.Do(ctx, func() (err error) {
				found, err = d.exists(ctx, o, request.Tracked && !request.Expected)
				return err
			})
			if err != nil {
				return results, fmt.Errorf("look for %s: %w", objectText(o), err)
			}
		}
		results[i] = connector.Result{Done: failure == nil, Failure: failure}
		if found {
			results[i].Record = request.Key
		}
	}
	return results, nil
}

// exists looks for an object. If it is in doubt, a server may still be running a statement about it, which must end first.
func (d *destination) exists(ctx context.Context, o sqldb.Object, inDoubt bool) (found bool, err error) {
	err = d.withConn(ctx, func(conn sqldb.Conn) (err error) {
		if inDoubt {
			err = conn.Quiesce(ctx, d.lockOf(o), abandonedAfter)
		}
		if err == nil {
			_, found, err = conn.FindObject(ctx, o)
		}
		return err
	})
	return found, err
}

// lockOf gives the table that BeginWrite and Quiesce name their lock after. It stands for the object.
func (d *destination) lockOf(o sqldb.Object) *sqldb.Table {
	return sqldb.NewTable(d.target.Dialect, d.target.Address, objectText(o))
}

// withConn does nothing if the database is a file that is yet to be created, and so has no objects.
func (d *destination) withConn(ctx context.Context, work func(sqldb.Conn) error) (err error) {
	conn := d.pool.Take()
	if conn == nil {
		conn, err = d.target.Connect(ctx, sqldb.Access{Write: true, Timeout: lockTimeout})
	}
	if errors.Is(err, sqldb.ErrNoFile) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := work(conn); err != nil {
		conn.Close()
		return err
	}
	d.pool.Put(conn)
	return nil
}

// MissingTables names the tables that these records would create, each as `name` and, if it has a schema, as `schema.name`.
func MissingTables(ctx context.Context, config Config, options connector.Options, records []item.Object) (names []string, _ error) {
	d, err := open(config, connector.Standalone(options))
	if err != nil {
		return nil, err
	}
	defer d.Close()
	for _, record := range records {
		o, _ := objectIn(record)
		if o.Kind != sqldb.TableObject {
			continue
		}
		found, err := d.exists(ctx, o, false)
		if err != nil {
			return nil, err
		}
		if !found {
			names = append(names, o.Name, strings.TrimPrefix(o.Schema+"."+o.Name, "."))
		}
	}
	return names, nil
}
