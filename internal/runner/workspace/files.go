package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
)

const (
	maxFileSize = link.MaxFileSize
	maxWritten  = 1000
)

var (
	errOutside = errors.New("leads outside the workspace; use a path inside it, such as src/main.go, or one in /tmp")
	errFolder  = errors.New("is a folder; name a file in it")
	errSpecial = errors.New("is a pipe, socket or device, which the file tools do not open")
	errLarge   = fmt.Errorf("is over %d MiB, too large for the file tools; use the shell, with head, grep or sed", maxFileSize>>20)
)

// A fileCall is one request to a file tool.
type fileCall struct {
	link.FileRequest
	scrubber *redact.Scrubber
	// root is folder, which is one of those in the Worker's private one.
	root   *os.Root
	folder string
	// target is the file's path in root, with every link followed.
	target string
	// A read leaves the secrets that it hid here, and a picture in place of text.
	findings []redact.Finding
	picture  []byte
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

	call := &fileCall{FileRequest: req, scrubber: m.Secrets.Scrubber()}
	var text string
	switch req.Op {
	case link.ReadFile:
		text, err = m.onFile(w, call, call.read)
		m.Found("a file that "+w.ID+" read", call.findings)
	case link.GrepFiles:
		text, err = m.grep(ctx, w, call)
	case link.WriteFile:
		text, err = m.change(w, call, call.write)
	case link.EditFile:
		text, err = m.change(w, call, call.edit)
	default:
		err = fmt.Errorf("%.40q is not a file operation; use read, grep, write or edit", req.Op)
	}
	if err != nil {
		return link.FileResult{}, err
	}
	result := link.FileResult{Text: text, Data: call.picture, Guides: s.guidesOver(ctx, call)}
	if call.folder == treeFolder && (req.Op == link.WriteFile || req.Op == link.EditFile) {
		result.Changed = record.Storable(call.scrub(call.target))
	}
	return result, nil
}

// onFile finds the file and runs a tool on it. A tool's errors read on from the
// file's name.
func (m *Manager) onFile(w *worker, call *fileCall, tool func() (string, error)) (string, error) {
	if call.Path == "" {
		return "", errors.New(`the path is empty; name a file, or "." to list the workspace`)
	}
	name := call.Path
	call.Path = record.Line(call.scrub(name), 300)
	fail := func(err error) (string, error) { return "", fmt.Errorf("%s %w", call.Path, explainFile(err)) }
	paths := m.pathsOf(w)
	if call.folder, name = paths.locate(name); call.folder == "" {
		return fail(errOutside)
	}
	var err error
	if call.root, err = paths.open(call.folder); err != nil {
		return "", fmt.Errorf("the Worker's files cannot be opened: %w", err)
	}
	defer call.root.Close()
	if call.target, err = paths.resolve(call.root, call.folder, name); err != nil {
		return fail(err)
	}
	text, err := tool()
	if err != nil {
		return fail(err)
	}
	return record.Storable(text), nil
}

// change runs a tool that changes a file, once for a call.
func (m *Manager) change(w *worker, call *fileCall, tool func() (string, error)) (string, error) {
	return m.once(call.Fence, func() (string, error) {
		text, err := m.onFile(w, call, tool)
		if err == nil && call.folder == treeFolder && len(w.Written) < maxWritten && !slices.Contains(w.Written, call.target) {
			w.Written = append(w.Written, call.target)
			_ = m.save(w) // the file is written, so this is a success
		}
		return text, err
	})
}

func (c *fileCall) scrub(text string) string {
	clean, _ := c.scrubber.String(text)
	return clean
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
