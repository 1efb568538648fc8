package cli

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"

	"earshot/internal/redact"
)

// logTo sends the process's log to w, scrubbed. EARSHOT_LOG=json picks JSON lines.
func logTo(w io.Writer, secrets *redact.Set) {
	var handler slog.Handler = slog.NewTextHandler(scrubbed{w, secrets}, nil)
	if os.Getenv("EARSHOT_LOG") == "json" {
		handler = slog.NewJSONHandler(scrubbed{w, secrets}, nil)
	}
	slog.SetDefault(slog.New(handler))
}

// scrubbed relies on a log handler writing each record in one piece.
type scrubbed struct {
	w       io.Writer
	secrets *redact.Set
}

func (s scrubbed) Write(record []byte) (int, error) {
	clean, _ := s.secrets.Scrubber().Bytes(record)
	_, err := s.w.Write(clean)
	return len(record), err
}

const maxLogSize = 5 << 20

// A logFile keeps to its limit by becoming NAME.1, in place of the last such file.
// It is opened at the first write, when the data folder has been made and locked.
type logFile struct {
	path  string
	limit int64

	mu   sync.Mutex
	file *os.File
	size int64
}

func (l *logFile) Write(record []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		if err := l.open(); err != nil {
			return 0, err
		}
	}
	if l.size > 0 && l.size+int64(len(record)) > l.limit {
		if err := errors.Join(l.file.Close(), os.Rename(l.path, l.path+".1"), l.open()); err != nil {
			return 0, err
		}
	}
	n, err := l.file.Write(record)
	l.size += int64(n)
	return n, err
}

func (l *logFile) open() (err error) {
	if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	l.size, err = l.file.Seek(0, io.SeekEnd)
	return err
}

func (l *logFile) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file.Close()
}
