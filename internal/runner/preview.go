package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/redact"
	"earshot/internal/tunnel"
)

const (
	// maxPreviews leaves most of a link's calls to other work.
	maxPreviews     = 16
	previewPatience = 2 * link.WatchLimit
	// maxDials keeps a burst of connections within a small server's backlog, which may be 5.
	maxDials = 4
)

var errPreviewEnded = errors.New("the preview has ended")

// previews are those that are open, by ID.
type previews struct {
	mu   sync.Mutex
	open map[string]*preview
}

// A preview is the hub's end of a tunnel that this runner serves.
type preview struct {
	stream  net.Conn
	batches tunnel.Batches
	end     context.CancelFunc
	unread  *time.Timer
}

func (p *previews) get(id string) (*preview, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open[id] == nil {
		return nil, errPreviewEnded
	}
	return p.open[id], nil
}

// Ports implements [link.Previews].
func (r *Runner) Ports(_ context.Context, worker string) ([]int, error) {
	if err := disk.CheckID(worker); err != nil {
		return nil, err
	}
	ports, err := r.workerPorts(worker)
	return ports, r.refusal(err)
}

// OpenPreview implements [link.Previews].
func (r *Runner) OpenPreview(_ context.Context, req link.Preview) error {
	if err := disk.CheckID(req.Worker); err != nil {
		return err
	}
	all := &r.previews
	all.mu.Lock()
	defer all.mu.Unlock()
	switch {
	case all.open == nil:
		all.open = map[string]*preview{}
	case all.open[req.ID] != nil:
		return nil
	case len(all.open) >= maxPreviews:
		return fmt.Errorf("the runner has %d previews open, which is the most; end one with Ctrl-C", maxPreviews)
	}
	ctx, end := context.WithCancel(r.life)
	near, far := net.Pipe()
	all.open[req.ID] = &preview{near, tunnel.ReadAhead(ctx, near), end, time.AfterFunc(previewPatience, end)}
	context.AfterFunc(ctx, func() {
		near.Close()
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.open, req.ID)
	})
	turns := make(chan struct{}, maxDials)
	dial := func(port int) (net.Conn, error) {
		turns <- struct{}{}
		defer func() { <-turns }()
		conn, err := r.dialWorker(req.Worker, port)
		return conn, r.refusal(err)
	}
	go tunnel.Serve(far, dial, func(server io.Reader) io.Reader { return &blanking{server, r.options.Secrets.Scrubber(), nil} })
	return nil
}

// ReadPreview implements [link.Previews].
func (r *Runner) ReadPreview(ctx context.Context, id string) ([]byte, error) {
	p, err := r.previews.get(id)
	if err != nil {
		return nil, err
	}
	p.unread.Reset(previewPatience)
	waiting, cancel := context.WithTimeout(ctx, link.WatchLimit)
	defer cancel()
	data, err := p.batches.Next(waiting)
	if errors.Is(err, io.EOF) {
		return nil, errPreviewEnded
	}
	if ctx.Err() != nil {
		p.end() // Nobody will have these bytes, as when the link is lost.
	}
	return data, ctx.Err()
}

// WritePreview implements [link.Previews].
func (r *Runner) WritePreview(ctx context.Context, part link.PreviewPart) error {
	p, err := r.previews.get(part.ID)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.end)()
	if _, err := p.stream.Write(part.Data); err != nil {
		return errPreviewEnded
	}
	return nil
}

// ClosePreview implements [link.Previews].
func (r *Runner) ClosePreview(_ context.Context, id string) error {
	if p, err := r.previews.get(id); err == nil {
		p.end()
	}
	return nil
}

// blanking puts stars in place of known values. It keeps every length and holds nothing back, or pages
// would hang. Of a value that comes in two reads, it can therefore hide only the second part.
type blanking struct {
	from     io.Reader
	scrubber *redact.Scrubber
	recent   []byte
}

func (b *blanking) Read(data []byte) (int, error) {
	const remembered = 4 << 10
	n, err := b.from.Read(data)
	b.recent = append(b.recent, data[:n]...)
	copy(data, b.scrubber.Blank(b.recent)[len(b.recent)-n:])
	b.recent = append(b.recent[:0], b.recent[max(len(b.recent)-remembered, 0):]...)
	return n, err
}
