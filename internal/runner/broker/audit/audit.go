// Package audit records each decision of the broker as a line of JSON.
//
// Write with [Log.Append] and read with [Log.Read]. Once Append succeeds, the
// record survives a crash of the process. Old records are dropped a file at a
// time, and a cursor stays true across that.
package audit

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"earshot/internal/link"
)

// The decisions.
const (
	Allowed  = "allowed"
	Refused  = "refused"
	Asked    = "asked"
	Approved = "approved"
	Denied   = "denied"
)

const (
	version   = 1
	keptFiles = 8
	maxPage   = 500
)

// A storedRecord is one line of a file.
type storedRecord struct {
	Version int `json:"v"`
	link.AuditRecord
}

// A Log is a folder of files, each named for its offset in the whole log.
type Log struct {
	dir      string
	fileSize int64

	mu     sync.Mutex
	file   *os.File
	starts []int64
	end    int64
	// torn is set while the last line may lack its end.
	torn   bool
	counts map[string]int64
}

// Open opens the log in dir, which grows to eight files of about fileSize.
func Open(dir string, fileSize int64) (*Log, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, fileSize: fileSize, counts: map[string]int64{}}
	for _, entry := range entries {
		if start, err := strconv.ParseInt(strings.TrimSuffix(entry.Name(), ".jsonl"), 10, 64); err == nil {
			l.starts = append(l.starts, start)
		}
	}
	if len(l.starts) == 0 {
		l.starts = []int64{0}
	}
	start := l.starts[len(l.starts)-1]
	if l.file, err = l.create(start); err != nil {
		return nil, err
	}
	size, err := l.file.Seek(0, io.SeekEnd)
	last := []byte{'\n'}
	if size > 0 {
		_, err = l.file.ReadAt(last, size-1)
	}
	l.end, l.torn = start+size, last[0] != '\n'
	return l, err
}

func (l *Log) path(start int64) string {
	return filepath.Join(l.dir, fmt.Sprintf("%016d.jsonl", start))
}

func (l *Log) create(start int64) (*os.File, error) {
	return os.OpenFile(l.path(start), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
}

// Append stamps and writes a record.
func (l *Log) Append(r link.AuditRecord) error {
	r.Time = time.Now().UTC()
	line, err := json.Marshal(storedRecord{version, r})
	if err != nil {
		return err
	}
	line = append(line, '\n')
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end-l.starts[len(l.starts)-1] >= l.fileSize {
		if err := l.rotate(); err != nil {
			return err
		}
	}
	if l.torn {
		line = append([]byte{'\n'}, line...)
	}
	n, err := l.file.Write(line)
	if l.end, l.torn = l.end+int64(n), err != nil; err != nil {
		return err
	}
	l.counts[r.Decision]++
	return nil
}

func (l *Log) rotate() error {
	next, err := l.create(l.end)
	if err != nil {
		return err
	}
	err = l.file.Close()
	l.file, l.starts = next, append(l.starts, l.end)
	for ; len(l.starts) > keptFiles; l.starts = l.starts[1:] {
		os.Remove(l.path(l.starts[0]))
	}
	return err
}

// Counts returns how often each decision was recorded since [Open].
func (l *Log) Counts() map[string]int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.counts)
}

// Read returns up to limit records (500 at most) from cursor on. An empty
// cursor is the oldest record that is kept.
func (l *Log) Read(cursor string, limit int) (link.AuditPage, error) {
	l.mu.Lock()
	bounds := append(slices.Clone(l.starts), l.end)
	l.mu.Unlock()
	end := bounds[len(bounds)-1]
	at, err := strconv.ParseInt("0"+cursor, 10, 64)
	if err != nil || at > end {
		return link.AuditPage{}, errors.New("this is not a cursor of the audit log; leave it out to start from the oldest record")
	}
	if limit <= 0 || limit > maxPage {
		limit = maxPage
	}
	page := link.AuditPage{Items: []link.AuditRecord{}}
	for i := 0; i+1 < len(bounds) && len(page.Items) < limit; i++ {
		if at < bounds[i+1] {
			if at, err = l.readFile(&page, limit, bounds[i], max(at, bounds[i]), bounds[i+1]); err != nil {
				return link.AuditPage{}, err
			}
		}
	}
	page.NextCursor, page.HasMore = strconv.FormatInt(at, 10), at < end
	return page, nil
}

// readFile adds the records between at and end, and returns where it stopped.
func (l *Log) readFile(page *link.AuditPage, limit int, start, at, end int64) (int64, error) {
	file, err := os.Open(l.path(start))
	if errors.Is(err, fs.ErrNotExist) {
		return end, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	lines := bufio.NewScanner(io.NewSectionReader(file, at-start, end-at))
	for len(page.Items) < limit && lines.Scan() {
		at += int64(len(lines.Bytes())) + 1
		var r link.AuditRecord
		if json.Unmarshal(lines.Bytes(), &r) == nil {
			page.Items = append(page.Items, r)
		}
	}
	return min(at, end), lines.Err()
}

// Close ends the log; Append fails from then on.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file.Close()
}
