package compose

import (
	"context"
	"fmt"
	"maps"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/errgroup"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
	"github.com/jetferry/jetferry/internal/template"
)

const (
	// maxListBytes keeps a URL with {keys} below the 8 KiB that common servers accept.
	maxListBytes = 6000
	cachedKeys   = 100_000
	cachedBytes  = 64 << 20
)

// readGroups reads the joined source once for each group of keys, several groups at a time.
func (j join) readGroups(ctx context.Context, groups [][]key) (matches, error) {
	var mu sync.Mutex
	all := matches{}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(j.Concurrency)
	for _, keys := range groups {
		reads.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			found, err := j.readGroup(ctx, keys)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(all, found)
			return err
		})
	}
	return all, reads.Wait()
}

// readGroup gives an entry for each of the keys, and ignores rows that have another.
func (j join) readGroup(ctx context.Context, keys []key) (matches, error) {
	found, list := make(matches, len(keys)), make(connector.List, len(keys))
	for i, k := range keys {
		found[k.id], list[i] = nil, k.value
	}
	query := connector.Query{Values: item.Object{connector.Keys: list}}
	if j.Uses(connector.Key) {
		query = connector.Query{Values: item.Object{connector.Key: list[0]}, ByKey: true}
	}
	err := j.scan(ctx, query, func(id item.Identity, data []byte, at connector.Position) error {
		if j.Key == nil {
			id = keys[0].id
		}
		earlier, asked := found[id]
		if len(earlier) > 0 && !j.Many {
			return repeated(id, at)
		} else if asked {
			found[id] = append(earlier, data)
		}
		return nil
	})
	if err != nil && query.ByKey {
		err = fmt.Errorf("key %s: %w", keys[0].id, err)
	}
	return found, err
}

// matchInGroups is the matcher of a source with {keys}.
func (j join) matchInGroups(ctx context.Context, keys []key) (matches, error) {
	var groups [][]key
	size := 0
	for _, k := range keys {
		length := 0
		if text, _ := item.Text(k.value); !j.Info.Typed {
			length = len(template.EscapeURL(text)) + len(",")
		}
		size += length
		if len(groups) == 0 || len(groups[len(groups)-1]) == j.MaxKeys || size > maxListBytes {
			groups, size = append(groups, nil), length
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], k)
	}
	return j.readGroups(ctx, groups)
}

// joinByKey asks a source with {key}, and remembers the answers that were last of use.
type joinByKey struct {
	join
	cache *simplelru.LRU[item.Identity, [][]byte]
	bytes int
}

func newJoinByKey(j join) *joinByKey {
	p := &joinByKey{join: j}
	p.cache, _ = simplelru.NewLRU(cachedKeys, func(id item.Identity, rows [][]byte) { p.bytes -= weight(id, rows) })
	return p
}

func weight(id item.Identity, rows [][]byte) int {
	total := len(id)
	for _, data := range rows {
		total += cap(data)
	}
	return total
}

func (p *joinByKey) match(ctx context.Context, keys []key) (matches, error) {
	found := make(matches, len(keys))
	var unknown [][]key
	for i, k := range keys {
		var known bool
		found[k.id], known = p.cache.Get(k.id)
		if !known {
			unknown = append(unknown, keys[i:i+1])
		}
	}
	fetched, err := p.readGroups(ctx, unknown)
	if err != nil {
		return nil, err
	}
	for id, rows := range fetched {
		found[id] = rows
		p.cache.Add(id, rows)
		for p.bytes += weight(id, rows); p.bytes > cachedBytes; {
			p.cache.RemoveOldest()
		}
	}
	return found, nil
}
