// Package cache keeps what package hosts have answered, for all the jobs of a broker.
//
// Start at [Cache.Get]. An answer is filed under every byte of the request that was
// sent for it, so nothing that one job chooses changes what another gets. It is kept
// only once it is whole, and a disk that fails costs a second download and no more.
package cache

import (
	"net/http"
	"sync"
)

// A Cache is safe for concurrent use.
type Cache struct {
	store *store

	mu sync.Mutex
	// downloads are those under way, by key.
	downloads map[string]*download
	closed    bool
	running   sync.WaitGroup
}

// Open returns a cache of up to limit bytes. Only one may use dir at a time.
func Open(dir string, limit int64) *Cache {
	return &Cache{store: openStore(dir, limit), downloads: map[string]*download{}}
}

// Close waits for the downloads, which end with their requests' contexts.
func (c *Cache) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.running.Wait()
}

// A Source is the way to a package host.
type Source struct {
	Transport http.RoundTripper
	// Unverified keeps its answers apart from those of a host whose certificate was checked.
	Unverified bool
}

// Get answers a GET or HEAD with no body. A stored answer comes whole, whatever range
// or condition was asked for, and its body is an [io.Seeker].
func (c *Cache) Get(r *http.Request, from Source) (*http.Response, error) {
	q, ok := shared(r, from)
	if !ok || c.store.limit == 0 {
		return from.Transport.RoundTrip(r)
	}
	c.mu.Lock()
	c.awaitFiling(q.key)
	// Under the lock, a download that ends is found either here or on disk.
	old, d := c.store.open(q.key), c.downloads[q.key]
	fresh, whole := old != nil && q.fresh(old.head), r.Method == http.MethodGet && r.Header.Get("Range") == ""
	first := !fresh && whole && d == nil && !c.closed
	if first {
		d = newDownload(c, q)
		c.downloads[q.key] = d
		c.running.Add(1)
	}
	var own *reader
	if !fresh && whole && d != nil {
		own = d.join(r.Context())
	}
	c.mu.Unlock()

	switch {
	case fresh:
		return old.response(), nil
	case first:
		return d.start(r, own, old)
	}
	if old.close(); own != nil {
		return d.await(r, own, from)
	}
	return from.Transport.RoundTrip(r)
}

// awaitFiling lets a download that is whole reach its place, where its age is judged as any
// other's. It releases the lock while it waits.
func (c *Cache) awaitFiling(key string) {
	for d := c.downloads[key]; d != nil && d.end != nil; d = c.downloads[key] {
		changed := d.changed
		c.mu.Unlock()
		<-changed
		c.mu.Lock()
	}
}
