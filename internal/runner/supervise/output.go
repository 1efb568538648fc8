package supervise

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"

	"earshot/internal/digest"
	"earshot/internal/record"
)

const (
	// recentSize is how much of the latest output the progress line comes from.
	recentSize  = 4 << 10
	maxProgress = 120
)

// A cappedLog writes the head of a stream at once and its tail at the end, so
// that what a reader has seen never changes.
type cappedLog struct {
	dst      io.Writer
	headSize int64
	tailSize int
	// grew gets a token when there is new output.
	grew chan struct{}

	mu     sync.Mutex
	total  int64
	tail   []byte
	recent []byte
}

func newCappedLog(dst io.Writer, head int64, tail int) *cappedLog {
	return &cappedLog{dst: dst, headSize: head, tailSize: tail, grew: make(chan struct{}, 1)}
}

func (l *cappedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	head := p[:min(max(l.headSize-l.total, 0), int64(len(p)))]
	if len(head) > 0 {
		if n, err := l.dst.Write(head); err != nil {
			return n, err
		}
	}
	l.total += int64(len(p))
	l.tail = keepLast(l.tail, p[len(head):], l.tailSize)
	l.recent = keepLast(l.recent, p, recentSize)
	select {
	case l.grew <- struct{}{}:
	default:
	}
	return len(p), nil
}

// keepLast appends p to buffer and keeps at least its last n bytes. It slides
// only when the buffer has doubled, so each byte is moved once at most.
func keepLast(buffer, p []byte, n int) []byte {
	p = last(p, n)
	if len(buffer)+len(p) > 2*n {
		buffer = append(buffer[:0], last(buffer, n)...)
	}
	return append(buffer, p...)
}

func last(p []byte, n int) []byte { return p[max(len(p)-n, 0):] }

// Close appends the tail, after a note if anything was cut.
func (l *cappedLog) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	tail := last(l.tail, l.tailSize)
	if l.total > l.headSize+int64(len(tail)) {
		if end := bytes.IndexByte(tail[:min(len(tail), recentSize)], '\n'); end >= 0 && end+1 < len(tail) {
			tail = tail[end+1:]
		}
		_, err := fmt.Fprintf(l.dst, "\n[earshot: %d bytes of output were cut here; the first %d and the last %d are kept]\n",
			l.total-l.headSize-int64(len(tail)), l.headSize, len(tail))
		if err != nil {
			return err
		}
	}
	_, err := l.dst.Write(tail)
	return err
}

// progress returns the latest line that has something to read.
func (l *cappedLog) progress() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, line := range slices.Backward(bytes.Split(last(l.recent, recentSize), []byte("\n"))) {
		if text := record.Line(digest.Clean(string(line)), maxProgress); text != "" {
			return text
		}
	}
	return ""
}
