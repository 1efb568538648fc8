package cache

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	fileVersion = 1
	// fileCharge is counted for each file beside its size, which bounds their number.
	fileCharge = 16 << 10
	// spareRoom is left free on the disk, for what matters more than a cache.
	spareRoom = 256 << 20
)

var errNoRoom = errors.New("the package cache has no room")

// A store is a folder with one file for each answer: a line of JSON, then the body.
// A file's time of change is that of its last use.
type store struct {
	dir   string
	limit int64

	mu sync.Mutex
	// kept and drafted are in bytes. The first is known once the folder has been counted.
	kept, drafted int64
	counted       bool
}

type head struct {
	Version int         `json:"version"`
	Stored  time.Time   `json:"stored"`
	Header  http.Header `json:"header"`
	// Size is that of the body, or -1 if the host did not say.
	Size int64 `json:"size"`
}

// An entry is an open file of the store. Its body begins at start.
type entry struct {
	head
	file  *os.File
	start int64
}

func openStore(dir string, limit int64) *store {
	s := &store{dir: dir, limit: limit}
	if limit == 0 {
		os.RemoveAll(dir)
	}
	os.RemoveAll(s.draftDir())
	return s
}

func (s *store) draftDir() string { return filepath.Join(s.dir, "drafts") }

// open returns nil if there is no such entry, or it is damaged.
func (s *store) open(key string) *entry {
	file, err := os.Open(filepath.Join(s.dir, key))
	if err != nil {
		return nil
	}
	line, _ := bufio.NewReader(file).ReadBytes('\n') // A part of it is no JSON.
	e := &entry{file: file, start: int64(len(line))}
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil || json.Unmarshal(line, &e.head) != nil || e.Version != fileVersion || e.Size >= 0 && e.Size != end-e.start {
		file.Close()
		return nil
	}
	e.Size = end - e.start
	_ = os.Chtimes(file.Name(), time.Time{}, time.Now()) // At worst it is evicted early.
	return e
}

func (e *entry) close() {
	if e != nil {
		e.file.Close()
	}
}

// response takes over the entry's file.
func (e *entry) response() *http.Response {
	return e.responseWith(seekingBody{io.NewSectionReader(e.file, e.start, e.Size), e.file})
}

type seekingBody struct {
	io.ReadSeeker
	io.Closer
}

func (h head) responseWith(body io.ReadCloser) *http.Response {
	header := h.Header.Clone()
	header.Del("Date")
	return &http.Response{StatusCode: http.StatusOK, Header: header, ContentLength: h.Size, Body: body}
}

// A draft is an entry that is being written. It must be ended with finish.
type draft struct {
	*entry
	store   *store
	charged int64
}

func (s *store) draft(response *http.Response) (*draft, error) {
	h := head{Version: fileVersion, Stored: time.Now(), Header: response.Header.Clone(), Size: response.ContentLength}
	for _, name := range []string{"Set-Cookie", "Set-Cookie2", "Age"} {
		h.Header.Del(name)
	}
	if h.Size > s.limit/2 {
		return nil, errNoRoom
	}
	if err := os.MkdirAll(s.draftDir(), 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.draftDir(), "")
	if err != nil {
		return nil, err
	}
	line, _ := json.Marshal(h) // Strings always encode.
	d := &draft{entry: &entry{head: h, file: file, start: int64(len(line) + 1)}, store: s}
	if err := errors.Join(d.charge(fileCharge), d.write(append(line, '\n'))); err != nil {
		d.finish("")
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *draft) write(p []byte) error {
	if err := d.charge(int64(len(p))); err != nil {
		return err
	}
	_, err := d.file.Write(p)
	return err
}

// charge makes room for n more bytes.
func (d *draft) charge(n int64) error {
	s := d.store
	s.mu.Lock()
	defer s.mu.Unlock()
	d.charged, s.drafted = d.charged+n, s.drafted+n
	var disk syscall.Statfs_t
	if syscall.Statfs(s.dir, &disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < spareRoom {
		s.evict(s.kept / 2)
		return errNoRoom
	}
	if d.charged > s.limit/2 || s.drafted > s.limit {
		return errNoRoom
	}
	if !s.counted || s.kept+s.drafted > s.limit {
		s.evict(s.limit*9/10 - s.drafted)
	}
	return nil
}

// finish files the draft under key, or drops it if key is empty. Its file stays open.
func (d *draft) finish(key string) {
	s := d.store
	whole := key != "" && d.file.Sync() == nil
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drafted -= d.charged; whole && os.Rename(d.file.Name(), filepath.Join(s.dir, key)) == nil {
		s.kept += d.charged
	} else {
		os.Remove(d.file.Name())
	}
}

// evict counts the entries, and removes those that were used least lately until they fit in room.
func (s *store) evict(room int64) {
	var files []fs.FileInfo
	names, _ := os.ReadDir(s.dir) // What cannot be listed cannot be removed either.
	s.kept, s.counted = 0, true
	for _, name := range names {
		if info, err := name.Info(); err == nil && !info.IsDir() {
			files, s.kept = append(files, info), s.kept+info.Size()+fileCharge
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files {
		if s.kept > room && os.Remove(filepath.Join(s.dir, file.Name())) == nil {
			s.kept -= file.Size() + fileCharge
		}
	}
}
