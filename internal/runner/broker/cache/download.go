package cache

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"sync"
	"time"
)

// stallLimit ends a download that brings nothing, or each later request would join it.
const stallLimit = 5 * time.Minute

// errNotKept tells readers that the disk takes no more, so each must get the rest itself.
var errNotKept = errors.New("the download is not kept")

// A download goes to disk at the host's pace, and each job that wants it reads from
// there at its own. So a job that stalls or leaves holds up no other.
type download struct {
	cache   *Cache
	request request
	ctx     context.Context
	cancel  context.CancelFunc
	// ready is closed once entry is set, or is known to stay nil.
	ready chan struct{}
	entry *entry

	// The rest is guarded by the cache's lock.
	readers int
	written int64
	// end is io.EOF once the body is whole.
	end     error
	over    bool
	changed chan struct{}
}

func newDownload(c *Cache, q request) *download {
	d := &download{cache: c, request: q, ready: make(chan struct{}), changed: make(chan struct{})}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	return d
}

// join needs the cache's lock.
func (d *download) join(ctx context.Context) *reader {
	d.readers++
	r := &reader{download: d, ctx: ctx, leave: sync.OnceFunc(func() { d.update(func() { d.readers-- }) })}
	r.unwatch = context.AfterFunc(ctx, r.leave)
	return r
}

// update makes a change, wakes the readers, and lets go of what nobody needs any more.
func (d *download) update(change func()) {
	c := d.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(d.changed)
	d.changed = make(chan struct{})
	abandoned := d.readers == 0 && d.end == nil
	if (abandoned || d.over) && c.downloads[d.request.key] == d {
		delete(c.downloads, d.request.key)
	}
	if abandoned || d.over && d.readers == 0 {
		d.cancel()
	}
	if d.over && d.readers == 0 {
		d.entry.close()
	}
}

// finish is the last thing that a download does.
func (d *download) finish() {
	d.update(func() { d.over = true })
	d.cache.running.Done()
}

// start asks the host, on behalf of r and of all that join meanwhile. It takes over old, which may be nil.
func (d *download) start(r *http.Request, own *reader, old *entry) (*http.Response, error) {
	q, header := d.request, d.request.header.Clone()
	if old != nil {
		maps.Copy(header, conditions(old.Header))
	}
	if q.insists && !q.archive {
		header.Set("Cache-Control", "max-age=0") // for any cache further on
	}
	stalled := time.AfterFunc(stallLimit, d.cancel)
	response, err := q.send(d.ctx, header)
	stalled.Stop()
	if err == nil && response.StatusCode == http.StatusNotModified && old != nil {
		response.Body.Close()
		d.update(func() { d.entry, d.written, d.end = old, old.Size, io.EOF })
		close(d.ready)
		d.finish()
		return own.response(), nil
	}
	if old.close(); err == nil && q.keeps(response) {
		if draft, err := d.cache.store.draft(response); err == nil {
			d.update(func() { d.entry = draft.entry })
			close(d.ready)
			go d.fill(draft, response.Body)
			return own.response(), nil
		}
	}
	close(d.ready)
	d.finish()
	switch {
	case err != nil:
		own.Close()
		return nil, err
	case q.needsOwnHeaders(r, response.StatusCode):
		response.Body.Close()
		own.Close()
		return q.from.Transport.RoundTrip(r)
	}
	own.rest, response.Body = response.Body, own
	return response, nil
}

// await answers a request that has joined. What is not kept is not shared either.
func (d *download) await(r *http.Request, own *reader, from Source) (*http.Response, error) {
	select {
	case <-d.ready:
		if d.entry != nil {
			return own.response(), nil
		}
	case <-r.Context().Done():
	}
	own.Close()
	return from.Transport.RoundTrip(r)
}

// fill copies the body to disk, and files it if it is whole.
func (d *download) fill(draft *draft, body io.ReadCloser) {
	defer d.finish()
	stalled := time.AfterFunc(stallLimit, d.cancel)
	defer stalled.Stop()
	var end error
	var written int64
	for buffer := make([]byte, 256<<10); end == nil; stalled.Reset(stallLimit) {
		var n int
		n, end = body.Read(buffer)
		if draft.write(buffer[:n]) != nil {
			n, end = 0, errNotKept
		} else if written+int64(n) == draft.Size {
			end = io.EOF // A client that has every byte may leave before the next read.
		}
		written += int64(n)
		d.update(func() { d.written, d.end = written, end })
	}
	body.Close()
	if errors.Is(end, io.EOF) {
		draft.finish(d.request.key)
	} else {
		draft.finish("")
	}
}
