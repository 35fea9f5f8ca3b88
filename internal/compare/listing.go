package compare

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/item"
)

// A listing reads a destination's keys, and counts those that no item has.
type listing struct {
	t *target
	// neighbours are the other destinations whose items count. Their sources have been read.
	neighbours []*target
	// show is how many extra keys are kept.
	show int
	// stopsAtExtra ends the listing with errEnough after the first chunk that has an extra key.
	stopsAtExtra bool

	// seen has the name of each listed record, since the pages of an API may overlap.
	seen compact.Table[bool]
	// found counts the listed records that the scan has read.
	found int
	extra int
	shown []jsontext.Value
}

// A listedKey is a key with the name of its record.
type listedKey struct {
	key  item.Object
	name item.Hash
}

func (t *target) list(ctx context.Context, each func(item.Object) error) error {
	lister, ok := t.Connector.(connector.Lister)
	if !ok {
		return connector.NotListable("its connector cannot list records")
	}
	return lister.List(ctx, each)
}

func (l *listing) run(ctx context.Context) error {
	err := l.t.Retry.Do(ctx, func() error {
		l.seen, l.found, l.extra, l.shown = compact.Table[bool]{}, 0, 0, nil
		var keys []item.Object
		err := l.t.list(ctx, func(key item.Object) error {
			keys = append(keys, key)
			if len(keys) < chunkItems {
				return nil
			}
			full := keys
			keys = nil
			return l.add(ctx, full)
		})
		if err != nil {
			return err
		}
		return l.add(ctx, keys)
	})
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return l.t.WrapError(err)
}

func (l *listing) add(ctx context.Context, keys []item.Object) error {
	names, err := l.t.Connector.Canonical(ctx, keys)
	if err != nil {
		return err
	}
	var extras []listedKey
	for i, key := range keys {
		name := l.t.nameOf(key, names[i])
		seen := l.seen.At(name)
		switch state := l.t.claims.Get(name); {
		case state == found && !*seen:
			l.found++
		// Rows with a null in their key all have one name, and each counts.
		case state == unclaimed && (!*seen || names[i].Failure != nil):
			extras = append(extras, listedKey{key, name})
		}
		*seen = true
	}
	for _, other := range l.neighbours {
		extras, err = l.t.withoutThoseOf(ctx, other, extras)
		if err != nil {
			return err
		}
	}
	l.extra += len(extras)
	for _, extra := range extras[:min(len(extras), l.show-len(l.shown))] {
		l.shown = append(l.shown, show(extra.key))
	}
	if l.stopsAtExtra && l.extra > 0 {
		return errEnough
	}
	return ctx.Err()
}

// withoutThoseOf drops the keys whose records belong to the items of a neighbour.
func (t *target) withoutThoseOf(ctx context.Context, other *target, listed []listedKey) (rest []listedKey, _ error) {
	if t.base != "" || slices.Equal(t.Traits.Key, other.Traits.Key) {
		return slices.DeleteFunc(listed, func(l listedKey) bool { return other.claims.Get(l.name) != unclaimed }), nil
	}
	// The neighbour names records by other fields, so they must be read.
	requests := make([]connector.Request, len(listed))
	for i, l := range listed {
		requests[i] = connector.Request{Key: l.key}
	}
	results, err := t.read(ctx, requests)
	if err != nil {
		return nil, err
	}
	var keys []item.Object
	var keyed []listedKey
	for i, result := range results {
		if key, _ := item.Pick(result.Record, other.Traits.Key); key != nil {
			keys, keyed = append(keys, key), append(keyed, listed[i])
		} else {
			rest = append(rest, listed[i])
		}
	}
	names, err := other.Canonical(ctx, keys)
	for i, name := range names {
		if other.claims.Get(other.nameOf(keys[i], name)) == unclaimed {
			rest = append(rest, keyed[i])
		}
	}
	return rest, err
}
