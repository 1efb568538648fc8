// Package gocache gives the go command a build cache of two layers: a private
// one that it writes, over a shared one that it only reads.
//
// [Command] is the value for GOCACHEPROG, and [Reexec] serves it. So a job starts
// with a warm cache, and cannot change what anyone else builds with.
package gocache

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// The first argument that makes this program a cache. The second kind also copies
// what it finds in the shared layer into the private one.
const (
	overlay = "gocache:overlay"
	copying = "gocache:copy"
)

// Command returns the GOCACHEPROG that lays GOCACHE over shared, or "" if the go
// command could not parse it.
func Command(program, shared string) string { return command(program, overlay, shared) }

// CopyCommand is [Command] for a build that fills GOCACHE with all that it uses.
func CopyCommand(program, shared string) string { return command(program, copying, shared) }

func command(program, kind, shared string) string {
	if strings.Contains(program+shared, `"`) {
		return ""
	}
	return `"` + program + `" ` + kind + ` "` + shared + `"`
}

// Reexec serves a go command and exits, if that is what this process was started for.
func Reexec() {
	if len(os.Args) != 3 || os.Args[1] != overlay && os.Args[1] != copying {
		return
	}
	c := cache{private: layer(os.Getenv("GOCACHE")), shared: layer(os.Args[2]), copying: os.Args[1] == copying}
	if err := c.serve(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "earshot: serve Go's build cache:", err)
		syscall.Exit(1)
	}
	syscall.Exit(0) // os.Exit would sleep for a second under the race detector
}

// request and response are those of cmd/go/internal/cacheprog.
type request struct {
	ID                 int64
	Command            string
	ActionID, OutputID []byte
	BodySize           int64
}

type response struct {
	ID            int64
	KnownCommands []string  `json:",omitempty"`
	Err           string    `json:",omitempty"`
	Miss          bool      `json:",omitempty"`
	OutputID      []byte    `json:",omitempty"`
	Size          int64     `json:",omitempty"`
	Time          time.Time `json:",omitzero"`
	DiskPath      string    `json:",omitempty"`
}

type cache struct {
	private, shared layer
	copying         bool
}

func (c cache) serve(in io.Reader, out io.Writer) error {
	if !filepath.IsAbs(string(c.private)) {
		return errors.New("GOCACHE is not an absolute path; set it, or unset GOCACHEPROG")
	}
	requests, responses := json.NewDecoder(bufio.NewReader(in)), json.NewEncoder(out)
	for answer := (response{KnownCommands: []string{"get", "put", "close"}}); ; {
		if err := responses.Encode(answer); err != nil {
			return err
		}
		r, body, err := readRequest(requests)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if answer, err = c.answer(r, body); err != nil {
			answer.Err = err.Error()
		}
		answer.ID = r.ID
	}
}

func readRequest(in *json.Decoder) (r request, body []byte, err error) {
	if err := in.Decode(&r); err != nil || r.BodySize <= 0 {
		return r, nil, err
	}
	err = in.Decode(&body)
	return r, body, err
}

func (c cache) answer(r request, body []byte) (response, error) {
	switch r.Command {
	case "put":
		return c.private.put(r.ActionID, r.OutputID, body)
	case "get":
		if own := c.private.get(r.ActionID); !own.Miss {
			return own, nil
		}
		found := c.shared.get(r.ActionID)
		if found.Miss || !c.copying {
			return found, nil
		}
		body, err := os.ReadFile(found.DiskPath)
		if err != nil {
			return response{}, err
		}
		return c.private.put(r.ActionID, found.OutputID, body)
	}
	return response{}, nil
}

// A layer is a folder in the format of Go's own cache.
type layer string

func (l layer) path(id []byte, suffix string) string {
	return filepath.Join(string(l), fmt.Sprintf("%.1x/%x-%s", id, id, suffix))
}

func (l layer) get(action []byte) response {
	var found response
	var id []byte
	var written int64
	entry, _ := os.ReadFile(l.path(action, "a")) // a missing one does not parse
	if _, err := fmt.Sscanf(string(entry), "v1 %x %x %d %d", &id, &found.OutputID, &found.Size, &written); err != nil {
		return response{Miss: true}
	}
	found.Time, found.DiskPath = time.Unix(0, written), l.path(found.OutputID, "d")
	if info, err := os.Stat(found.DiskPath); err != nil || !info.Mode().IsRegular() || info.Size() != found.Size {
		return response{Miss: true}
	}
	return found
}

func (l layer) put(action, output, body []byte) (response, error) {
	stored := response{OutputID: output, Size: int64(len(body)), Time: time.Now(), DiskPath: l.path(output, "d")}
	if err := replace(stored.DiskPath, body); err != nil {
		return response{}, err
	}
	return stored, replace(l.path(action, "a"), fmt.Appendf(nil, "v1 %x %x %20d %20d\n", action, output, stored.Size, stored.Time.UnixNano()))
}

// replace never shows half a file to another go command.
func replace(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	draft := fmt.Sprintf("%s.%d.%d", path, os.Getpid(), time.Now().UnixNano())
	if err := os.WriteFile(draft, content, 0o644); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
