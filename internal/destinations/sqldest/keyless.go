package sqldest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// A record of a table with no key has two fields: the row, which is its key, and how many copies of it the table has.
// So a write sets a number, and doing it twice doubles nothing.
const (
	rowField    = "row"
	copiesField = "copies"
)

// A keyless is the destination for a table with no key. Its transactions are in keyless_tx.go.
type keyless struct {
	// d has no key. It gives the connections, the table's description and the conversions.
	d       *destination
	dialect sqldb.Keyless
	counts  rowCounts
	// proven says that some inserted rows have been found again. Later ones are looked for only if the table may alter them.
	proven atomic.Bool
}

func newKeyless(config Config, env connector.Env) (connector.Destination, error) {
	env.Key = nil
	d, err := newDestination(config, env)
	if err != nil {
		return nil, err
	}
	dialect, ok := d.target.Dialect.(sqldb.Keyless)
	if !ok {
		return nil, fmt.Errorf("%s cannot take a table with no key; give `key` in place of `keyless`", d.target.Address)
	}
	if dialect.SharesAddresses() {
		// A delete that scans the table waits for the rows of every other batch.
		d.writers = make(chan struct{}, 1)
	}
	return &keyless{d: d, dialect: dialect}, nil
}

func (k *keyless) Traits() connector.Traits {
	traits := k.d.Traits()
	traits.Key = []string{rowField}
	// `filled` decides which rows are equal, so tracking is bound to it.
	traits.Address += " keyless"
	if filled := k.d.config.Filled; len(filled) > 0 {
		traits.Address += fmt.Sprintf(" filled %q", slices.Sorted(slices.Values(filled)))
	}
	return traits
}

func (k *keyless) Begin(ctx context.Context) (connector.Tx, error) {
	t, err := k.d.begin(ctx)
	if err != nil {
		return nil, err
	}
	return k.over(t), nil
}

func (k *keyless) over(t *tx) *keylessTx {
	return &keylessTx{base: t, shape: k.shapeOf(t.table), k: k, found: map[item.Hash][]storedRow{}, left: map[item.Hash]int{}}
}

// Canonical gives the hash of each row as the table would store it.
func (k *keyless) Canonical(ctx context.Context, keys []item.Object) ([]connector.Name, error) {
	names := make([]connector.Name, len(keys))
	table, err := k.d.lastTable(ctx)
	if isMissing(err) {
		// Check, which comes later, reports it.
		for i, key := range keys {
			text, _ := item.Encode(key) // It has been hashed as part of its record.
			names[i].Text = item.HashText(string(text)).String()
		}
		return names, nil
	} else if err != nil {
		return nil, err
	}
	shape := k.shapeOf(table)
	rows := shape.encodeAll(keys, func(i int, failure *item.Failure) { names[i].Failure = failure })
	if slices.ContainsFunc(rows, shape.needsServer) {
		err = k.d.inspect(ctx, func(t *tx) error { return shape.identify(ctx, t, rows) })
	} else {
		err = shape.identify(ctx, nil, rows)
	}
	if err != nil {
		return nil, err
	}
	for _, r := range rows {
		names[r.index] = connector.Name{Text: r.id.String(), Failure: r.unreadable()}
	}
	return names, nil
}

// KeyForm implements connector.KeyFormer.
func (k *keyless) KeyForm(ctx context.Context) (string, error) { return k.d.KeyForm(ctx) }

// Expire implements connector.Expirer.
func (k *keyless) Expire() { k.counts.expire() }

func (k *keyless) Quiesce(ctx context.Context) error {
	defer k.counts.expire()
	return k.d.Quiesce(ctx)
}

func (k *keyless) Close() error { return k.d.Close() }

// rowIn gives the row of a record or a key.
func rowIn(record item.Object) item.Object {
	fields, _ := record[rowField].(item.Object)
	return fields
}

// copiesIn gives the number in a record, which may be nil.
func copiesIn(record item.Object) int {
	text, _ := item.Text(record[copiesField])
	n, _ := strconv.Atoi(text) // Convert has checked it.
	return n
}

// recordOf gives nil for no copies.
func recordOf(fields item.Object, copies int) item.Object {
	if copies == 0 {
		return nil
	}
	return item.Object{rowField: fields, copiesField: json.Number(strconv.Itoa(copies))}
}
