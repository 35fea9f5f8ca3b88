package sqldest

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/sqldb"
)

// inspect runs work in a transaction that only reads.
func (k *keyless) inspect(ctx context.Context, work func(*keylessTx) error) error {
	return k.d.inspect(ctx, func(t *tx) error {
		if findings := k.d.tableFindings(t.table); len(findings) > 0 {
			return k.d.notReady(findings)
		}
		reader := k.over(t)
		reader.inspects = true
		return work(reader)
	})
}

// Compare implements connector.Comparer. A table that is not there has no rows.
func (k *keyless) Compare(ctx context.Context, requests []connector.Request) (results []connector.Result, _ error) {
	err := k.inspect(ctx, func(t *keylessTx) (err error) {
		results, err = t.Read(ctx, requests)
		return err
	})
	if isMissing(err) {
		return slices.Repeat([]connector.Result{{Done: true}}, len(requests)), nil
	}
	for i, result := range results {
		if result.Record != nil && copiesIn(result.Record) != copiesIn(requests[i].Record) {
			results[i].Differing = []string{copiesField}
		}
	}
	return results, err
}

// List implements connector.Lister. It gives each distinct row once.
func (k *keyless) List(ctx context.Context, each func(key item.Object) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var seen compact.Table[bool]
	var eachErr error
	err := k.inspect(ctx, func(t *keylessTx) error {
		return t.scan(ctx, func(id item.Hash, cells []sqldb.Cell) {
			if eachErr != nil || seen.Get(id) {
				return
			}
			*seen.At(id) = true
			fields := make(item.Object, len(cells))
			for i, c := range t.shape.columns {
				fields[c.Name] = c.Decode(cells[i], sqldb.Restorable)
			}
			eachErr = each(item.Object{rowField: fields})
			if eachErr != nil {
				stop()
			}
		})
	})
	if isMissing(err) {
		return sqldb.Classified(err, fs.ErrNotExist)
	}
	return cmp.Or(eachErr, err)
}
