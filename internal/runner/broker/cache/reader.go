package cache

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
)

// A reader is one job's view of a download.
type reader struct {
	download *download
	ctx      context.Context
	leave    func()
	unwatch  func() bool
	offset   int64
	// rest, once set, is read in place of the download's file.
	rest io.ReadCloser
}

func (r *reader) response() *http.Response {
	d := r.download
	d.cache.mu.Lock()
	defer d.cache.mu.Unlock()
	if !errors.Is(d.end, io.EOF) {
		return d.entry.responseWith(r)
	}
	return d.entry.responseWith(seekingBody{io.NewSectionReader(d.entry.file, d.entry.start, d.written), r})
}

func (r *reader) Read(p []byte) (int, error) {
	d := r.download
	for r.rest == nil {
		d.cache.mu.Lock()
		left, end, changed := d.written-r.offset, d.end, d.changed
		d.cache.mu.Unlock()
		switch {
		case left > 0:
			n, err := d.entry.file.ReadAt(p[:min(int64(len(p)), left)], d.entry.start+r.offset)
			r.offset += int64(n)
			return n, err
		case errors.Is(end, errNotKept):
			if err := r.resume(); err != nil {
				return 0, err
			}
			continue
		case end != nil:
			return 0, end
		}
		select {
		case <-changed:
		case <-r.ctx.Done():
			return 0, r.ctx.Err()
		}
	}
	return r.rest.Read(p)
}

// resume asks the host again, and passes over what was read from disk.
func (r *reader) resume() error {
	d := r.download
	response, err := d.request.send(r.ctx, d.request.header)
	if err != nil {
		return err
	}
	had, got := sha256.New(), sha256.New()
	_, diskErr := io.Copy(had, io.NewSectionReader(d.entry.file, d.entry.start, r.offset))
	_, err = io.CopyN(got, response.Body, r.offset)
	if diskErr != nil || err != nil || response.StatusCode != http.StatusOK || !bytes.Equal(had.Sum(nil), got.Sum(nil)) {
		response.Body.Close()
		return errors.New("the host's second answer does not begin as its first did")
	}
	r.rest = response.Body
	return nil
}

func (r *reader) Close() error {
	if r.rest != nil {
		r.rest.Close()
	}
	r.unwatch()
	r.leave()
	return nil
}
