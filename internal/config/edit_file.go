package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"earshot/internal/disk"
)

// Edit has change edit the file at path, which need not exist, and reports whether its text changed.
// The file is replaced in one step, and only by one that loads.
func (s Schema) Edit(path string, change func(before *Config, e *Editor) error) (changed bool, err error) {
	target, mode, err := editable(path)
	if err != nil {
		return false, fmt.Errorf("edit the configuration: %w", err)
	}
	// The folder is locked, as the file itself is replaced.
	lock := flock.New(filepath.Dir(target), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err == nil {
		defer lock.Close()
	}
	text, err := read(target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	edited, err := s.editText(path, text, change)
	if err != nil || bytes.Equal(edited, text) {
		return false, err
	}
	if err := disk.Replace(target, edited, mode); err != nil {
		return false, fmt.Errorf("%s cannot be replaced: %w; edit it yourself", path, err)
	}
	return true, disk.SyncDir(filepath.Dir(target))
}

// editable returns the file to replace and its mode. One kept with someone's dotfiles is a link, which must stay one.
func editable(path string) (target string, mode fs.FileMode, err error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return path, 0o600, os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if target, err = filepath.EvalSymlinks(path); err != nil {
		return "", 0, err
	}
	info, err := os.Stat(target)
	if err != nil {
		return "", 0, err
	}
	if !info.Mode().IsRegular() || info.Mode()&0o200 == 0 {
		return "", 0, fmt.Errorf("%s is read-only or no plain file; edit it yourself, or name another with --config", path)
	}
	return target, info.Mode().Perm(), nil
}

func (s Schema) editText(path string, text []byte, change func(*Config, *Editor) error) ([]byte, error) {
	before, err := s.Parse(path, text)
	if err != nil {
		return nil, err
	}
	written := encodingOf(text)
	if text, err = written.NewDecoder().Bytes(text); err != nil {
		return nil, err
	}
	e, err := newEditor(text)
	if err != nil {
		return nil, err
	}
	if err := change(before, e); err != nil {
		return nil, err
	}
	if len(e.failed) > 0 {
		return nil, fmt.Errorf("%s is laid out in a way that cannot be edited safely; set %s yourself", path, strings.Join(e.failed, " and "))
	}
	if _, err := s.Parse(path, []byte(e.text)); err != nil {
		return nil, fmt.Errorf("nothing was changed, as the file would not load: %w", err)
	}
	return written.NewEncoder().Bytes([]byte(e.text))
}

// encodingOf returns the encoding that a text's byte order mark names.
func encodingOf(text []byte) encoding.Encoding {
	for _, marked := range []encoding.Encoding{
		unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if sample, _ := marked.NewEncoder().Bytes([]byte("#")); bytes.HasPrefix(text, sample[:2]) {
			return marked
		}
	}
	return encoding.Nop
}
