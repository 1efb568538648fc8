package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"earshot/internal/digest"
	"earshot/internal/hub/channel"
)

const (
	// A long log keeps its start, which says what ran, and its end.
	logHead = 1 << 20
	logTail = 7 << 20
	// maxLog is where a download is given up.
	maxLog = 256 << 20
)

// Log downloads a job's log. One of over 8 MiB loses its middle, and says so.
func (c *Client) Log(ctx context.Context, request Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	response, err := c.open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return readEnds(response.Body)
}

func readEnds(from io.Reader) ([]byte, error) {
	var kept bytes.Buffer
	dropped := 0
	for {
		_, err := io.CopyN(&kept, from, 1<<20)
		if over := kept.Len() - logHead - logTail; over > 0 {
			copy(kept.Bytes()[logHead:], kept.Bytes()[logHead+over:])
			kept.Truncate(logHead + logTail)
			dropped += over
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		} else if dropped+kept.Len() > maxLog {
			return nil, fmt.Errorf("it is over %d MiB", maxLog>>20)
		}
	}
	if dropped == 0 {
		return kept.Bytes(), nil
	}
	// Only whole lines stay, since half a secret would get past redaction.
	head, tail := kept.Bytes()[:logHead], kept.Bytes()[logHead:]
	head = head[:bytes.LastIndexByte(head, '\n')+1]
	_, tail, _ = bytes.Cut(tail, []byte("\n"))
	dropped += kept.Len() - len(head) - len(tail)
	return bytes.Join([][]byte{head, fmt.Appendf(nil, "[%d bytes of this log were left out here]\n", dropped), tail}, nil), nil
}

// AttachLog makes a failed job's log the event's body, and adds its digest to
// the summary and text. If the download failed, the text says so instead.
func (m *Memory) AttachLog(event *channel.Event, log []byte, err error) {
	var found digest.Digest
	if err == nil {
		found, err = digest.Read(bytes.NewReader(m.hub.Redact(log)), true)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		found.Excerpt = "The job's log could not be fetched in time."
	case err != nil:
		found.Excerpt = "The job's log could not be fetched: " + err.Error()
	case len(log) == 0:
		found.Excerpt = "The job's log is empty."
	default:
		event.Body, event.Summary = log, Headline(event.Summary, found.Summary)
	}
	event.Text = Paragraphs(event.Text, found.Excerpt)
}

// Paragraphs joins the texts that are not blank.
func Paragraphs(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if strings.TrimSpace(text) != "" {
			kept = append(kept, strings.TrimRight(text, "\n"))
		}
	}
	return strings.Join(kept, "\n\n")
}
