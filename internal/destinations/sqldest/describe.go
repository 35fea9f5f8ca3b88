package sqldest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jetferry/jetferry/internal/sqldb"
)

// A processor outlives runs, and users alter tables between them. So a description expires soon,
// and sooner if no transaction has used it.
const (
	maxAge    = 10 * time.Second
	maxUnused = time.Second
)

// A tableCache holds the table as it was last described.
type tableCache struct {
	mu              sync.Mutex
	table           *sqldb.Table
	described, used time.Time
}

func (c *tableCache) get() (_ *sqldb.Table, fresh bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.table, time.Since(c.described) < maxAge && time.Since(c.used) < maxUnused
}

func (c *tableCache) set(table *sqldb.Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.table, c.described, c.used = table, time.Now(), time.Now()
}

func (c *tableCache) markUsed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used = time.Now()
}

func (c *tableCache) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.described = time.Time{}
}

// describe returns the table, from the cache if that is fresh.
func (d *destination) describe(ctx context.Context, conn sqldb.Conn) (*sqldb.Table, error) {
	if table, fresh := d.cache.get(); fresh {
		return table, nil
	}
	table, err := conn.Describe(ctx, d.config.Table)
	if err == nil && d.config.ChecksAfter() {
		err = conn.DescribeChecksOff(ctx, table)
	}
	if err != nil {
		return nil, fmt.Errorf("table %q in %s: %w", d.config.Table, d.target.Address, err)
	}
	d.cache.set(table)
	return table, nil
}

// withTable is withConn for work that needs the table's description.
func (d *destination) withTable(ctx context.Context, work func(sqldb.Conn, *sqldb.Table) error) error {
	return d.withConn(ctx, func(conn sqldb.Conn) error {
		table, err := d.describe(ctx, conn)
		if err != nil {
			return err
		}
		return work(conn, table)
	})
}

// freshTable is describe for a caller with no connection.
func (d *destination) freshTable(ctx context.Context) (*sqldb.Table, error) {
	table, fresh := d.cache.get()
	if fresh {
		return table, nil
	}
	err := d.withTable(ctx, func(_ sqldb.Conn, described *sqldb.Table) error {
		table = described
		return nil
	})
	return table, err
}

// lastTable returns the table as last described, however long ago, so that the canonical keys of one run agree.
func (d *destination) lastTable(ctx context.Context) (*sqldb.Table, error) {
	if table, _ := d.cache.get(); table != nil {
		return table, nil
	}
	return d.freshTable(ctx)
}
