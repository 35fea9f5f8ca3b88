package compare

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/compact"
	"github.com/jetferry/jetferry/internal/coord"
	"github.com/jetferry/jetferry/internal/item"
)

// A stray is a listed record that no item of its own migration has.
type stray struct {
	// key is empty once a neighbour turns out to have the record.
	key  compact.Text
	name item.Hash
}

type strays struct {
	list compact.List[stray]
	keys compact.Texts
	// left counts those that no neighbour has.
	left int
}

func (x *strays) key(s *stray) item.Object {
	key, _ := coord.DecodeKey(x.keys.Get(s.key)) // It was encoded here.
	return key
}

func (x *strays) drop(s *stray) {
	s.key = compact.Text{}
	x.left--
}

func (t *target) listStrays(ctx context.Context) (*strays, error) {
	x := &strays{}
	var seen compact.Table[bool]
	var keys []item.Object
	flush := func() error {
		names, err := t.Connector.Canonical(ctx, keys)
		for i := 0; i < len(keys) && err == nil; i++ {
			name := t.nameOf(keys[i], names[i])
			// Rows with a null in their key may be many, and all have the same name.
			if t.claims.Get(name) != unclaimed || seen.Get(name) && names[i].Failure == nil {
				continue
			}
			*seen.At(name) = true
			var encoded []byte
			encoded, err = item.Encode(keys[i])
			x.list.Add(stray{x.keys.Add(encoded), name})
		}
		keys = keys[:0]
		return err
	}
	// A passing failure starts the list again, with nothing kept.
	err := t.Retry.Do(ctx, func() error {
		*x, seen, keys = strays{}, compact.Table[bool]{}, nil
		err := t.list(ctx, func(key item.Object) error {
			keys = append(keys, key)
			if len(keys) < chunkItems {
				return nil
			}
			return flush()
		})
		if err != nil {
			return err
		}
		return flush()
	})
	x.left = x.list.Len()
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrNotExist) {
		return x, err
	}
	return x, t.WrapError(err)
}

// dropClaimed drops the strays that belong to the items of a neighbour.
func (t *target) dropClaimed(ctx context.Context, x *strays, other *target) error {
	sameNames := t.base != "" || slices.Equal(t.Traits.Key, other.Traits.Key)
	var toRead []*stray
	for i := range x.list.Len() {
		switch s := x.list.At(i); {
		case s.key == (compact.Text{}):
		case !sameNames:
			toRead = append(toRead, s)
		case other.claims.Get(s.name) != unclaimed:
			x.drop(s)
		}
	}
	for some := range slices.Chunk(toRead, chunkItems) {
		if err := t.dropClaimedByOtherKey(ctx, x, some, other); err != nil {
			return err
		}
	}
	return nil
}

// dropClaimedByOtherKey reads some strays, since the neighbour names records by other fields.
func (t *target) dropClaimedByOtherKey(ctx context.Context, x *strays, some []*stray, other *target) error {
	requests := make([]connector.Request, len(some))
	for i, s := range some {
		requests[i] = connector.Request{Key: x.key(s)}
	}
	results, err := t.read(ctx, requests)
	if err != nil {
		return err
	}
	var keys []item.Object
	var keyed []*stray
	for i, result := range results {
		if key, _ := item.Pick(result.Record, other.Traits.Key); key != nil {
			keys, keyed = append(keys, key), append(keyed, some[i])
		}
	}
	names, err := other.Canonical(ctx, keys)
	for i, name := range names {
		if other.claims.Get(other.nameOf(keys[i], name)) != unclaimed {
			x.drop(keyed[i])
		}
	}
	return err
}
