package sqldb

import "sync"

// sharedPools holds, by URL, the pools that some destination of this process uses.
var sharedPools = struct {
	mu    sync.Mutex
	byURL map[string]*sharedPool
}{byURL: map[string]*sharedPool{}}

type sharedPool struct {
	Pool
	users int
}

// WritersPool gives the pool for connections that write to a database, and the function that ends its use.
// All tables of a server share one, since a server allows few connections and each is slow to start.
func WritersPool(t Target) (pool *Pool, release func() error) {
	if t.Dialect.Traits().Embedded {
		pool = &Pool{Keep: 1}
		return pool, pool.Close
	}
	url := t.URL.String()
	sharedPools.mu.Lock()
	defer sharedPools.mu.Unlock()
	shared := sharedPools.byURL[url]
	if shared == nil {
		shared = &sharedPool{Pool: Pool{Keep: 1}}
		sharedPools.byURL[url] = shared
	}
	shared.users++
	// A new command must see new grants, which MySQL gives only to new connections.
	for conn := shared.Take(); conn != nil; conn = shared.Take() {
		conn.Close()
	}
	return &shared.Pool, sync.OnceValue(func() error {
		sharedPools.mu.Lock()
		defer sharedPools.mu.Unlock()
		shared.users--
		if shared.users > 0 {
			return nil
		}
		delete(sharedPools.byURL, url)
		return shared.Close()
	})
}
