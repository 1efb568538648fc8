package link

import "context"

// Previews is the part of a [Runner] that leads to a Worker's servers. A preview is one
// stream of package tunnel, so it takes two calls at a time however many connections it has.
// A read or a write is not repeated: when one fails, the preview is closed and another opened.
type Previews interface {
	// Ports returns those on which a Worker's processes listen.
	Ports(ctx context.Context, worker string) ([]int, error)
	// OpenPreview begins one. If nobody reads it for twice [WatchLimit], it ends by itself.
	OpenPreview(ctx context.Context, preview Preview) error
	// ReadPreview waits for more of the stream, and for [WatchLimit] at most.
	ReadPreview(ctx context.Context, id string) ([]byte, error)
	WritePreview(ctx context.Context, part PreviewPart) error
	ClosePreview(ctx context.Context, id string) error
}

// A Preview reaches the servers of one Worker.
type Preview struct {
	ID     string `json:"id"`
	Worker string `json:"worker"`
}

// A PreviewPart is more of the stream to a runner.
type PreviewPart struct {
	ID   string `json:"id"`
	Data []byte `json:"data"`
}

func (r Remote) Ports(ctx context.Context, worker string) ([]int, error) {
	return ask[[]int](ctx, r, "Ports", worker)
}

func (r Remote) OpenPreview(ctx context.Context, preview Preview) error {
	return tell(ctx, r, "OpenPreview", preview)
}

func (r Remote) ReadPreview(ctx context.Context, id string) ([]byte, error) {
	return ask[[]byte](ctx, r, "ReadPreview", id)
}

func (r Remote) WritePreview(ctx context.Context, part PreviewPart) error {
	return tell(ctx, r, "WritePreview", part)
}

func (r Remote) ClosePreview(ctx context.Context, id string) error {
	return tell(ctx, r, "ClosePreview", id)
}
