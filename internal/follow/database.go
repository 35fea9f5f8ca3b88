package follow

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/definition"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/kv"
	"github.com/jetferry/jetferry/internal/sources/sqlsource"
	"github.com/jetferry/jetferry/internal/sqldb"
	"github.com/jetferry/jetferry/internal/sqldb/changelog"
	"github.com/jetferry/jetferry/internal/sqldb/dialects"
)

// A database is a source whose log names the changed rows of some members.
type database struct {
	target  sqldb.Target
	server  changelog.Server
	members []*member
	// name goes on what is made at the server. stored.Position is how far the log is applied.
	name   string
	stored kv.Log
	// log is nil while it is closed.
	log changelog.Log
	// conn takes the snapshots, and is nil until the first. looked is when the last window began.
	conn   sqldb.Conn
	looked time.Time

	// mu guards the rest against the goroutine that stores the lag.
	mu sync.Mutex
	// collector is nil until the first window after the log was opened.
	collector *changelog.Collector
	// behind is since when the changes have waited that the collector does not hold, or zero.
	behind time.Time
}

// loggable gives nil unless a log can name a migration's changed rows. It says why where the database has a log.
func loggable(def *definition.Migration) (_ *sqlsource.Keyed, why string, _ error) {
	if _, hasLog := targetOf(def); !hasLog {
		return nil, "", nil
	}
	return sqlsource.KeyedOf(def)
}

// targetOf gives a migration's source, and reports whether that is a database with a log.
func targetOf(def *definition.Migration) (_ sqldb.Target, hasLog bool) {
	config, isSQL := def.Source.Connector.Config.(*sqlsource.Config)
	if !isSQL {
		return sqldb.Target{}, false
	}
	target, err := dialects.Parse(config.URL, def.Dir)
	return target, err == nil && dialects.LogOf(target) != nil
}

// addToDatabase goes by the whole URL, since another user may see other rows.
func addToDatabase(databases []*database, m *member) []*database {
	target := m.keyed.Target
	i := slices.IndexFunc(databases, func(db *database) bool { return db.target.URL.String() == target.URL.String() })
	if i < 0 {
		i, databases = len(databases), append(databases, &database{target: target, server: dialects.LogOf(target)})
	}
	databases[i].members = append(databases[i].members, m)
	return databases
}

func (db *database) tables() []changelog.Table {
	return sqldb.Map(db.members, func(m *member) changelog.Table { return changelog.Table{Name: m.keyed.Table, Key: m.keyed.Key} })
}

// check refuses a server whose log cannot be followed.
func (db *database) check(ctx context.Context) error {
	findings, err := db.server.Check(ctx, db.name, db.tables())
	if err != nil {
		return fmt.Errorf("%s: %w", db.target.Address, err)
	}
	if missing := lacking(findings); missing != "" {
		return coord.Refuse("the log of %s cannot be followed:%s\nOr add --poll, which reads the whole tables again and again", db.target.Address, missing)
	}
	for _, finding := range findings {
		slog.Warn(finding.Message, "source", db.target.Address)
	}
	return nil
}

// lacking lists the findings that are no warnings.
func lacking(findings []changelog.Finding) string {
	var list strings.Builder
	for _, finding := range findings {
		if !finding.Warning {
			list.WriteString("\n  - " + finding.Message)
		}
	}
	return list.String()
}

// openLogs opens those that are closed, from where they are applied.
func (f *follower) openLogs(ctx context.Context) error {
	for _, db := range f.databases {
		if db.log != nil {
			continue
		}
		// A follower that was given up for dead must not make again what has been dropped since.
		if _, err := f.read(ctx); err != nil {
			return err
		}
		err := db.open(ctx, f.runOptions.Prune)
		if err == nil {
			// A scan may rely on the log only under a token that is stored.
			err = f.save(ctx)
		}
		if err != nil {
			db.close()
			return fmt.Errorf("follow the log of %s: %w", db.target.Address, err)
		}
	}
	return nil
}

func (db *database) open(ctx context.Context, prunes bool) (err error) {
	db.log, err = db.server.Open(ctx, db.name, db.tables(), changelog.Position(db.stored.Position))
	if err != nil {
		db.log = nil
		return err
	}
	start, resumed := db.log.Start()
	if !resumed && db.stored.Position != "" {
		slog.Warn("the log no longer has every change since the last one applied, so its tables are scanned again", "source", db.target.Address)
	}
	for i, coverage := range db.log.Coverage() {
		if err := db.members[i].cover(ctx, coverage, resumed, prunes); err != nil {
			return err
		}
	}
	db.stored.Position, db.looked = string(start), time.Time{}
	return nil
}

// collect starts to read the log, unless that is done. It waits until now, since the first runs may take hours.
func (db *database) collect(ctx context.Context, notify func()) *changelog.Collector {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.collector == nil {
		// Past half of a table, a scan is faster than lookups.
		db.collector = changelog.Collect(ctx, db.log, sqldb.Map(db.members, func(m *member) int { return m.tally.Total() / 2 }), notify)
	}
	return db.collector
}

// close drops the changes that are not applied, which the log gives again.
func (db *database) close() {
	db.mu.Lock()
	collector := db.collector
	db.collector, db.behind = nil, cmp.Or(db.behind, time.Now())
	db.mu.Unlock()
	if collector != nil {
		collector.Close()
	} else if db.log != nil {
		db.log.Close()
	}
	if db.conn != nil {
		db.conn.Close()
	}
	db.log, db.conn = nil, nil
}

// waiting gives the time since which a change has waited, or zero, and whether the log needs a look in any case.
func (db *database) waiting() (since time.Time, broken bool) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.collector == nil {
		return db.behind, true
	}
	since, err := db.collector.Waiting()
	return cmp.Or(db.behind, since), err != nil
}

func (db *database) setBehind(since time.Time) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.behind = since
}

// due is when its next window is.
func (db *database) due() time.Time {
	if since, broken := db.waiting(); broken || !since.IsZero() {
		return time.Time{}
	}
	return db.looked.Add(tickEvery)
}

func (db *database) lag() time.Duration {
	since, _ := db.waiting()
	if since.IsZero() {
		return 0
	}
	return time.Since(since)
}

func addressOf(target sqldb.Target) item.Hash { return item.HashText(target.Address) }
