package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"earshot/internal/record"
	"earshot/internal/runner/workspace/textfile"
	"earshot/internal/secret/keyfile"
)

// The limits of one read.
const (
	defaultLines     = 2000
	defaultReadBytes = 32 << 10
	minReadBytes     = 256
	maxReadBytes     = 256 << 10
	maxLineBytes     = 2000
	maxEntries       = 50_000
	// footerRoom is kept free for the lines that say how to go on, and what a file's bytes mean.
	footerRoom = 120
	// noteRoom is for the number of a line, and the note that it was cut.
	noteRoom = 80
)

func (c *fileCall) read() (string, error) {
	data, _, err := readRegular(c.root, c.target)
	if errors.Is(err, errFolder) {
		return c.list()
	} else if err != nil {
		return "", err
	}
	switch text := keyfile.Decode(data); {
	case text == "":
		return c.Path + " is empty.", nil
	case keyfile.Closed(c.target):
		return c.page(c.scrub(keyfile.Outline(c.target, data)), false)
	case keyfile.IsBinary(text):
		return "", c.readBinary(data)
	}
	file := textfile.Open(data, c.scrubber)
	c.findings = file.Findings
	page, err := c.page(file.Shown(), true)
	if file.Legacy() && strings.Contains(page, "‹") {
		page += "\n[This file is not UTF-8. ‹XX› is one byte, in edits too.]"
	}
	return page, err
}

// readBinary takes a picture, and names anything else.
func (c *fileCall) readBinary(data []byte) error {
	kind := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return fmt.Errorf("is a binary file of %d bytes (%s); look at it with the shell, such as `file` or `xxd | head`", len(data), kind)
	}
	if _, c.findings = c.scrubber.KnownOnly().Bytes(data); len(c.findings) > 0 {
		return errors.New("is a picture with a secret among its bytes, so it is not shown; save it again without its metadata")
	}
	c.picture = data
	return nil
}

func (c *fileCall) list() (string, error) {
	entries, err := readFolder(c.root, c.target, maxEntries+1)
	switch {
	case errors.Is(err, io.EOF):
		return c.Path + " is an empty folder.", nil
	case err != nil:
		return "", err
	case len(entries) > maxEntries:
		return "", fmt.Errorf("has over %d entries; use the shell, with find or ls | head", maxEntries)
	}
	suffixes := map[fs.FileMode]string{fs.ModeDir: "/", fs.ModeSymlink: "@"}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name()+suffixes[entry.Type()])
	}
	slices.Sort(names)
	return c.page(c.scrub(strings.Join(names, "\n")), false)
}

// room is the most bytes in an answer.
func (c *fileCall) room() int {
	return min(max(cmp.Or(c.MaxBytes, defaultReadBytes), minReadBytes), maxReadBytes)
}

// page returns the lines that the request asks for.
func (c *fileCall) page(text string, numbered bool) (string, error) {
	if c.Offset < 0 || c.Lines < 0 {
		return "", errors.New("cannot be read with a negative offset or number of lines; the first line is 1")
	}
	first, count := max(c.Offset, 1), cmp.Or(c.Lines, defaultLines)
	total := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
	if first > total {
		return "", fmt.Errorf("has only %d lines; use an offset from 1 to %d", total, total)
	}
	room := c.room() - footerRoom
	var page strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		if number++; number < first {
			continue
		}
		line = textfile.Shorten(record.Storable(strings.TrimRight(line, "\r\n")), min(maxLineBytes, room-noteRoom))
		if numbered {
			line = fmt.Sprintf("%d\t%s", number, line)
		}
		if number-first == count || page.Len()+len(line) >= room {
			fmt.Fprintf(&page, "[lines %d to %d of %d; read on with offset %d]", first, number-1, total, number)
			break
		}
		page.WriteString(line + "\n")
	}
	return strings.TrimSuffix(page.String(), "\n"), nil
}
