package workspace

import (
	"context"
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"earshot/internal/runner/git"
)

//go:embed scripts/*.sh
var scripts embed.FS

// exchangeFolder lies beside a clone, and holds the files that a script reads and writes.
const exchangeFolder = "exchange"

// An exchange reads what a script has left. A job could have written any of it.
type exchange struct{ private string }

// script runs scripts/NAME.sh in the clone, as a job. It finds the inputs in the folder $x.
func (s *session) script(ctx context.Context, name string, inputs map[string]string, args ...string) (exchange, error) {
	x := exchange{s.place.Private}
	private, err := os.OpenRoot(s.place.Private)
	if err != nil {
		return x, err
	}
	defer private.Close()
	tree, err := s.place.openTree()
	if err != nil {
		return x, err
	}
	defer tree.Close()
	if !s.m.Busy(s.ID) && !strings.HasPrefix(s.ID, tokenPrefix) {
		git.ClearLocks(folders{tree, ".git"}, func(name string) error { return tree.Remove(path.Join(".git", name)) })
	}
	err = errors.Join(removeAll(private, exchangeFolder), private.Mkdir(exchangeFolder, 0o700), writeFiles(private, exchangeFolder, inputs))
	if err := errors.Join(err, s.wire(tree)); err != nil {
		return x, err
	}
	common, _ := scripts.ReadFile("scripts/common.sh")
	own, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		return x, err
	}
	return x, s.m.Run(ctx, s.place, string(common)+string(own), append([]string{filepath.Join(s.place.Private, exchangeFolder)}, args...)...)
}

func (x exchange) open(name string) (*os.File, fs.FileInfo, error) {
	private, err := os.OpenRoot(x.private)
	if err != nil {
		return nil, nil, err
	}
	defer private.Close()
	return openRegular(private, path.Join(exchangeFolder, name))
}

// text returns the start of a file, and "" for one that was not written.
func (x exchange) text(name string) string {
	file, _, err := x.open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxFileSize))
	return strings.TrimSuffix(string(data), "\n")
}

func (x exchange) lines(name string) []string {
	return strings.FieldsFunc(x.text(name), func(r rune) bool { return r == '\n' })
}

// folders lists the folders under dir, and never waits for a FIFO in the place of one.
type folders struct {
	root *os.Root
	dir  string
}

func (f folders) Open(name string) (fs.File, error) {
	return f.root.Open(path.Join(f.dir, name) + "/.")
}
