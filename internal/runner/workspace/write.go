package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"earshot/internal/redact"
	"earshot/internal/secret/keyfile"
)

const byteOrderMark = "\uFEFF"

var errMarker = errors.New("holds a secret that you see only as a redaction marker, and this change would put the marker in its place; " +
	"use edit_file on the text around it, and keep markers out of both the old and the new text")

// existing returns the file that a write or an edit is about to change.
func (c *fileCall) existing() (string, fs.FileMode, error) {
	if slices.Contains(strings.Split(strings.ToLower(c.target), "/"), ".git") {
		return "", 0, errors.New("is one of git's own files; use git commands in the shell instead")
	}
	data, mode, err := readRegular(c.root, c.target)
	if len(data) > 0 && keyfile.Closed(c.target) {
		return "", 0, errors.New("holds values that you cannot see, so the file tools do not change it; " +
			"tell the user what to set, or append to it in the shell")
	}
	return string(data), mode, err
}

func (c *fileCall) hidesSecret(text string) bool { return c.scrub(text) != text }

func checkMarkers(before, after string) error {
	if marker := addedMarker(before, after); marker != "" {
		return fmt.Errorf("was not changed: %s", markerAdvice(marker))
	}
	return nil
}

func (c *fileCall) write() (string, error) {
	old, mode, err := c.existing()
	verb := "Replaced"
	if errors.Is(err, fs.ErrNotExist) {
		verb, mode, err = "Created", 0o644, nil
	}
	if err != nil {
		return "", err
	}
	if len(c.Data) > 0 {
		return fmt.Sprintf("%s %s (%d bytes).", verb, c.Path, len(c.Data)), c.replace(string(c.Data), mode)
	}
	if redact.HasMarker(c.Content) && c.hidesSecret(keyfile.Decode([]byte(old))) {
		return "", errMarker
	}
	if err := checkMarkers(old, c.Content); err != nil {
		return "", err
	}

	text := c.Content
	if usesCRLF(old) {
		text = toCRLF(text)
	}
	if strings.HasPrefix(old, byteOrderMark) && !strings.HasPrefix(text, byteOrderMark) {
		text = byteOrderMark + text
	}
	report := fmt.Sprintf("%s %s (%d bytes).", verb, c.Path, len(text))
	if keyfile.IsPersonal(c.target) {
		report += " A file of that name is left out of your branch."
	}
	return report, c.replace(text, mode)
}

func (c *fileCall) edit() (string, error) {
	text, mode, err := c.existing()
	switch {
	case err != nil:
		return "", err
	case c.Old == "":
		return "", errors.New("was not changed: the text to replace is empty; give the exact text, or use write_file for a whole file")
	case c.Old == c.New:
		return "", errors.New("was not changed: the old and the new text are the same")
	case keyfile.IsBinary(text):
		return "", errors.New("is binary or UTF-16, which edit_file cannot change; use the shell")
	}
	old, replacement := c.match(text)
	count := strings.Count(text, old)
	switch {
	case (count == 0 && redact.HasMarker(old) || redact.HasMarker(replacement) && !redact.HasMarker(old)) && c.hidesSecret(text):
		return "", errMarker
	case count == 0 && strings.Contains(strings.Join(strings.Fields(text), " "), strings.Join(strings.Fields(old), " ")):
		return "", errors.New("has that text only with other spaces, tabs or line breaks; " +
			"read the lines again and copy them exactly, without their numbers")
	case count == 0:
		return "", errors.New("does not contain the text to replace; read the file again and copy the text exactly, without line numbers")
	case count > 1 && !c.All:
		return "", fmt.Errorf("has that text %d times; include more of the lines around the one you mean, or ask to replace all", count)
	case len(text)+count*(len(replacement)-len(old)) > maxFileSize:
		return "", errTooMuch
	}
	line := strings.Count(text[:strings.Index(text, old)], "\n") + 1
	report := fmt.Sprintf("Edited %s at line %d.", c.Path, line)
	if count > 1 {
		report = fmt.Sprintf("Edited %s in %d places, from line %d on.", c.Path, count, line)
	}
	edited := strings.ReplaceAll(text, old, replacement)
	if err := checkMarkers(text, edited); err != nil {
		return "", err
	}
	return report, c.replace(edited, mode)
}

// match gives an edit the line ends that the file has there. A model cannot see them.
func (c *fileCall) match(text string) (old, replacement string) {
	multiline := strings.Contains(c.Old, "\n")
	if multiline && strings.Contains(text, toCRLF(c.Old)) || !multiline && usesCRLF(text) {
		return toCRLF(c.Old), toCRLF(c.New)
	}
	return c.Old, c.New
}

func usesCRLF(text string) bool { return 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") }

func toCRLF(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", "\r\n")
}

var errTooMuch = fmt.Errorf("would be over %d MiB, too large for the file tools; make it with a command", maxFileSize>>20)

// replace swaps the file in by a rename, so a crash or a full disk leaves the
// old one whole.
func (c *fileCall) replace(text string, mode fs.FileMode) error {
	if len(text) > maxFileSize {
		return errTooMuch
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
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return c.root.Rename(draft, c.target)
}
