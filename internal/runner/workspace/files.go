package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"earshot/internal/link"
	"earshot/internal/record"
)

const (
	// maxFileSize is the largest file that the file tools read or write.
	maxFileSize = link.MaxFileSize
	maxLinks    = 40
	maxWritten  = 1000
)

var (
	errOutside = errors.New("leads outside the workspace; use a path inside it, such as src/main.go")
	errFolder  = errors.New("is a folder; name a file in it")
	errSpecial = errors.New("is a pipe, socket or device, which the file tools do not open")
	errLarge   = fmt.Errorf("is over %d MiB, too large for the file tools; use the shell, with head, grep or sed", maxFileSize>>20)
)

// A fileCall is one request to a file tool.
type fileCall struct {
	link.FileRequest
	root  *os.Root
	scrub func(string) string
	// target is the file's path in root, with every link followed.
	target string
	// picture is what a read gives in place of text.
	picture []byte
}

// File implements [link.Workspaces].
func (m *Manager) File(ctx context.Context, req link.FileRequest) (link.FileResult, error) {
	s, leave, err := m.begin(ctx, req.Fence)
	if err != nil {
		return link.FileResult{}, err
	}
	defer leave()
	w := s.worker
	if w.Removed {
		return link.FileResult{}, errRemoved
	}
	m.keysOf(w).learnWork(ctx, w)

	var text string
	var picture []byte
	switch req.Op {
	case link.ReadFile:
		text, err = m.onFile(w, req, func(c *fileCall) (string, error) {
			defer func() { picture = c.picture }()
			return c.read()
		})
	case link.WriteFile:
		text, err = m.once(req.Fence, func() (string, error) { return m.onFile(w, req, (*fileCall).write) })
	case link.EditFile:
		text, err = m.once(req.Fence, func() (string, error) { return m.onFile(w, req, (*fileCall).edit) })
	default:
		err = fmt.Errorf("%.40q is not a file operation; use read, write or edit", req.Op)
	}
	return link.FileResult{Text: text, Data: picture}, err
}

// onFile finds the file and runs a tool on it. A tool's errors read on from the
// file's name.
func (m *Manager) onFile(w *worker, req link.FileRequest, tool func(*fileCall) (string, error)) (string, error) {
	if req.Path == "" {
		return "", errors.New(`the path is empty; name a file, or "." to list the workspace`)
	}
	place := m.placeOf(w)
	root, err := place.openTree()
	if err != nil {
		return "", fmt.Errorf("the Worker's files cannot be opened: %w", err)
	}
	defer root.Close()
	name := path.Join(w.Prefix, req.Path)
	if path.IsAbs(req.Path) {
		// Models copy absolute paths from the output of their commands.
		name, _ = filepath.Rel(place.Tree, req.Path)
	}
	call := &fileCall{FileRequest: req, root: root, scrub: m.scrub}
	if req.Op == link.ReadFile {
		call.scrub = func(text string) string {
			clean, findings := m.Secrets.Scrubber().String(text)
			m.Found("a file that "+w.ID+" read", findings)
			return clean
		}
	}
	call.Path = record.Line(m.scrub(req.Path), 300)
	fail := func(err error) (string, error) { return "", fmt.Errorf("%s %w", call.Path, explainFile(err)) }
	if call.target, err = resolve(root, name); err != nil {
		return fail(err)
	}
	text, err := tool(call)
	if err != nil {
		return fail(err)
	}
	if req.Op != link.ReadFile && len(w.Written) < maxWritten && !slices.Contains(w.Written, call.target) {
		w.Written = append(w.Written, call.target)
		_ = m.save(w) // the file is written, so this is a success
	}
	return record.Storable(text), nil
}

func explainFile(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("does not exist; read its folder to see what is there, or create it with write_file")
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return link.ErrFull
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("cannot be used: %w", errno)
	}
	return err
}

// resolve follows the links in a path, so that rules about names apply to the
// real file. The root, not this, is what makes an escape impossible.
func resolve(root *os.Root, name string) (string, error) {
	resolved, links := ".", 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		if !filepath.IsLocal(next) {
			return "", errOutside
		}
		target, err := root.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		if path.IsAbs(target) {
			return "", errOutside
		}
		if links++; links > maxLinks {
			return "", syscall.ELOOP
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved, nil
}

// openRegular opens a file for reading, and never waits for a FIFO's writer.
func openRegular(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = errFolder
	case !info.Mode().IsRegular():
		err = errSpecial
	default:
		return file, info, nil
	}
	file.Close()
	return nil, nil, err
}

func readRegular(root *os.Root, name string) ([]byte, fs.FileMode, error) {
	file, info, err := openRegular(root, name)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, 0, errLarge
	}
	return data, info.Mode().Perm(), err
}

// readFolder is [os.File.ReadDir] for a folder in root.
func readFolder(root *os.Root, name string, limit int) ([]fs.DirEntry, error) {
	// The trailing dot makes this fail for a FIFO, where it would wait.
	folder, err := root.Open(name + "/.")
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.ReadDir(limit)
}
