package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A GitRequest is one step of git's smart HTTP protocol.
type GitRequest struct {
	// Repo is "owner/name".
	Repo string
	// Push is set for the request that carries a push's commands.
	Push bool
}

// ParseGit reports whether a request is part of a fetch or a push.
func ParseGit(method string, p Path, query string) (GitRequest, bool) {
	if len(p) < 3 || strings.Contains(strings.Join(p, ""), "/") {
		return GitRequest{}, false
	}
	request := GitRequest{Repo: p[0] + "/" + strings.TrimSuffix(p[1], ".git")}
	switch method + " " + strings.Join(p[2:], "/") + "?" + query {
	case http.MethodPost + " git-receive-pack?":
		request.Push = true
	case "POST git-upload-pack?", "GET info/refs?service=git-upload-pack", "GET info/refs?service=git-receive-pack":
	default:
		return GitRequest{}, false
	}
	return request, true
}

// In reports whether the repository is among repos. No list means any.
func (g GitRequest) In(repos []string) bool {
	return len(repos) == 0 || slices.ContainsFunc(repos, func(pattern string) bool {
		ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(g.Repo))
		return ok
	})
}

// A Push is the list of commands that opens a receive-pack request.
type Push struct {
	// Head is the bytes that were read. The pack follows them.
	Head         []byte
	Updates      []Update
	capabilities []string
}

// An Update moves one ref.
type Update struct{ Old, New, Ref string }

const maxPushHead = 1 << 20

// ReadPush reads the commands, and nothing of the pack after them.
func ReadPush(body io.Reader) (*Push, error) {
	var push Push
	var head bytes.Buffer
	body = io.TeeReader(io.LimitReader(body, maxPushHead), &head)
	for {
		line, err := readPacket(body)
		if err != nil {
			return nil, fmt.Errorf("its commands are not in git's format, or over 1 MiB: %w", err)
		}
		if line == "" {
			push.Head = head.Bytes()
			return &push, nil
		}
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\x00")
		push.capabilities = append(push.capabilities, strings.Fields(capabilities)...)
		switch fields := strings.Split(line, " "); {
		case len(fields) == 2 && fields[0] == "shallow" && isObjectID(fields[1]):
		case len(fields) == 3 && isObjectID(fields[0]) && isObjectID(fields[1]):
			push.Updates = append(push.Updates, Update{fields[0], fields[1], fields[2]})
		default:
			return nil, errors.New("it is signed, or has a command that is not a plain update of a ref")
		}
	}
}

// readPacket returns one pkt-line, or "" for a flush.
func readPacket(r io.Reader) (string, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return "", err
	}
	size, err := strconv.ParseUint(string(prefix[:]), 16, 16)
	if err != nil || size > 0 && size <= 4 {
		return "", errors.New("bad packet length")
	}
	line := make([]byte, max(size, 4)-4)
	_, err = io.ReadFull(r, line)
	return string(line), err
}

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// Only reports whether the push touches no ref but this branch.
func (p *Push) Only(branch string) bool {
	return !slices.ContainsFunc(p.Updates, func(u Update) bool { return branch == "" || u.Ref != "refs/heads/"+branch })
}

// Rejection is a report that makes git print reason beside each ref, or nil if
// the client asked for no report. Git would hide the body of a 403.
func (p *Push) Rejection(reason string) []byte {
	if !slices.Contains(p.capabilities, "report-status") && !slices.Contains(p.capabilities, "report-status-v2") {
		return nil
	}
	packet := func(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }
	report := []byte(packet("unpack ok\n"))
	for _, update := range p.Updates {
		report = append(report, packet("ng "+update.Ref+" "+reason+"\n")...)
	}
	report = append(report, "0000"...)
	if !slices.Contains(p.capabilities, "side-band-64k") {
		return report
	}
	var banded []byte
	for chunk := range slices.Chunk(report, 60000) {
		banded = append(banded, packet("\x01"+string(chunk))...)
	}
	return append(banded, "0000"...)
}
