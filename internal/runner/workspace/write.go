package workspace

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"earshot/internal/runner/workspace/textfile"
	"earshot/internal/secret/keyfile"
)

// existing returns the file that a write or an edit is about to change.
func (c *fileCall) existing() ([]byte, fs.FileMode, error) {
	if c.folder == homeFolder {
		return nil, 0, errors.New("is in HOME, where the file tools only read; use the shell, or a file in /tmp")
	}
	if slices.Contains(strings.Split(strings.ToLower(c.target), "/"), ".git") {
		return nil, 0, errors.New("is one of git's own files; use git commands in the shell instead")
	}
	data, mode, err := readRegular(c.root, c.target)
	if len(data) > 0 && keyfile.Closed(c.target) {
		return nil, 0, errors.New("holds values that you cannot see, so the file tools do not change it; " +
			"tell the user what to set, or append to it in the shell")
	}
	return data, mode, err
}

func (c *fileCall) write() (string, error) {
	old, mode, err := c.existing()
	verb := "Replaced"
	if errors.Is(err, fs.ErrNotExist) {
		verb, mode, err = "Created", 0o644, nil
	}
	data := c.Data
	if err == nil && len(data) == 0 {
		data, err = textfile.Open(old, c.scrubber).Write(c.Content)
	}
	if err != nil {
		return "", err
	}
	report := fmt.Sprintf("%s %s (%d bytes).", verb, c.Path, len(data))
	// A read does not show them, so one who writes a script anew to be rid of them has to be told.
	if len(c.Data) == 0 && bytes.Contains(data, []byte("\r\n")) && !strings.Contains(c.Content, "\r") {
		report += " It keeps its CRLF line ends; the shell can change those."
	}
	if c.folder == treeFolder && keyfile.IsPersonal(c.target) {
		report += " A file of that name is left out of your branch."
	}
	return report, c.replace(data, mode)
}

func (c *fileCall) edit() (string, error) {
	old, mode, err := c.existing()
	if err != nil {
		return "", err
	}
	data, where, err := textfile.Open(old, c.scrubber).Edit(c.Edits)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Edited %s at %s.", c.Path, where), c.replace(data, mode)
}

// replace swaps the file in by a rename, so a crash or a full disk leaves the
// old one whole.
func (c *fileCall) replace(data []byte, mode fs.FileMode) error {
	// An attachment has a limit of its own, at the hub.
	if len(data) > maxFileSize && len(c.Data) == 0 {
		return textfile.ErrTooMuch
	}
	if err := c.root.MkdirAll(path.Dir(c.target), 0o755); err != nil {
		return err
	}
	draft := path.Join(path.Dir(c.target), ".earshot-"+rand.Text())
	file, err := c.root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer c.root.Remove(draft) //nolint:errcheck // it is gone after the rename
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return c.root.Rename(draft, c.target)
}
