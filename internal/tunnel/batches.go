package tunnel

import (
	"bytes"
	"context"
	"io"
)

// MaxBatch is about the most bytes in a batch, which keeps other calls on a link from waiting long behind one.
const MaxBatch = 256 << 10

// Batches reads ahead in a stream, so that one call can carry all that has gathered during the last.
type Batches struct{ pieces chan []byte }

// ReadAhead reads until the stream or ctx ends.
func ReadAhead(ctx context.Context, stream io.Reader) Batches {
	b := Batches{make(chan []byte, 128)}
	go func() {
		defer close(b.pieces)
		buffer := make([]byte, 32<<10)
		for {
			n, err := stream.Read(buffer)
			if n > 0 {
				select {
				case b.pieces <- bytes.Clone(buffer[:n]):
				case <-ctx.Done():
					return
				}
			}
			if err != nil {
				return
			}
		}
	}()
	return b
}

// Next waits for some bytes. Its error is that of ctx, or [io.EOF].
func (b Batches) Next(ctx context.Context) (batch []byte, err error) {
	select {
	case batch = <-b.pieces:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if batch == nil {
		return nil, io.EOF
	}
	for len(batch) < MaxBatch {
		var piece []byte
		select {
		case piece = <-b.pieces:
		default:
		}
		if piece == nil {
			break
		}
		batch = append(batch, piece...)
	}
	return batch, nil
}
