package search

import (
	"bytes"
	"context"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"earshot/internal/link"
	"earshot/internal/runner/workspace/textfile"
	"earshot/internal/secret/keyfile"
)

const (
	// maxCounted is the number of matching lines at which a search ends.
	maxCounted = 2000
	maxLine    = 300
	maxReaders = 8
)

// A hit is a line that matches.
type hit struct {
	number int
	text   string
}

// fileHits is what was found in one file.
type fileHits struct {
	name string
	// hits has the first of count.
	hits  []hit
	count int
	// near has the lines about the hits by their numbers, if the hits are few.
	near            map[int]string
	binary, tooMuch bool
}

// scanAll searches the files side by side, and returns those of which there is something to say.
func (s *search) scanAll(ctx context.Context) []fileHits {
	results := make([]*fileHits, len(s.files))
	var next, counted atomic.Int64
	var readers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxReaders) {
		readers.Go(func() {
			r := reader{search: s}
			defer r.leave()
			for ctx.Err() == nil && counted.Load() < maxCounted {
				i := int(next.Add(1)) - 1
				if i >= len(s.files) {
					return
				}
				if found := r.scan(ctx, s.files[i]); found.count > 0 || found.tooMuch || found.binary && s.files[i] == "." {
					results[i] = &found
					counted.Add(int64(found.count))
				}
			}
		})
	}
	readers.Wait()

	// The answer is the same however far the quickest reader got.
	var found []fileHits
	total := 0
	for _, result := range results {
		if result != nil && total < maxCounted {
			found, total = append(found, *result), total+result.count
		}
	}
	return found
}

// A reader keeps its folder open and its buffer, since most files are small and follow a neighbour.
type reader struct {
	*search
	folder string
	dir    *os.Root
	buffer bytes.Buffer
}

func (r *reader) leave() {
	if r.dir != nil {
		r.dir.Close()
	}
}

// read returns a file's bytes, or only the first of a binary one. One that cannot be read has none.
func (r *reader) read(target string) (data []byte, binary bool) {
	if folder := path.Dir(target); folder != r.folder {
		r.leave()
		r.folder = folder
		r.dir, _ = r.Root.OpenRoot(folder + "/.")
	}
	if r.dir == nil {
		return nil, false
	}
	file, _, err := r.Open(r.dir, path.Base(target))
	if err != nil {
		return nil, false
	}
	defer file.Close()
	r.buffer.Reset()
	_, err = io.CopyN(&r.buffer, file, keyfile.SniffSize)
	if start := r.buffer.Bytes(); slices.Contains(start, 0) && keyfile.IsBinary(keyfile.Decode(start)) {
		return nil, true
	}
	if err == nil {
		_, _ = io.CopyN(&r.buffer, file, link.MaxFileSize) // it stops at the file's end
	}
	return r.buffer.Bytes(), false
}

func (r *reader) scan(ctx context.Context, name string) fileHits {
	target := path.Join(r.Start, name)
	data, binary := r.read(target)
	found := fileHits{name: name, binary: binary, tooMuch: len(data) > link.MaxFileSize}
	if len(data) == 0 || found.tooMuch {
		return found
	}
	if keyfile.Closed(target) {
		data = []byte(keyfile.Outline(target, data))
	}
	if !r.Pattern.mayMatch(keyfile.Decode(data)) {
		return found
	}
	// That a word is in a secret must make no difference, so the test is made again without them.
	file := textfile.Open(data, r.Scrubber)
	if !r.Pattern.mayMatch(file.WithoutSecrets()) {
		return found
	}
	lines := strings.Split(strings.TrimSuffix(file.Shown(), "\n"), "\n")
	for i := 0; i < len(lines) && found.count < maxCounted && ctx.Err() == nil; i++ {
		at := r.Pattern.find(ctx, lines[i])
		if at < 0 {
			continue
		}
		if found.count++; found.count <= maxHits {
			found.hits = append(found.hits, hit{i + 1, strings.Clone(textfile.Around(lines[i], at, maxLine))})
		}
	}
	if found.count > 0 && found.count <= fewHits {
		found.near = linesNear(lines, found.hits)
	}
	return found
}

func linesNear(lines []string, hits []hit) map[int]string {
	near := map[int]string{}
	for _, h := range hits {
		for number := max(h.number-contexts[0], 1); number <= min(h.number+contexts[0], len(lines)); number++ {
			near[number] = strings.Clone(textfile.Around(lines[number-1], 0, maxLine))
		}
	}
	return near
}
