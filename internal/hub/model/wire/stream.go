package wire

import (
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"

	"earshot/internal/hub/model"
)

const (
	// MaxAnswer bounds the text, reasoning and calls of one answer, in bytes. It
	// is several times what the largest output limit allows.
	MaxAnswer = 4 << 20
	// maxEvent fits a final event that repeats the whole answer, escaped.
	maxEvent = 4 * MaxAnswer
	maxFetch = 32 << 20
	// PartCost is what a new block, item or call counts towards [MaxAnswer],
	// which bounds their number too.
	PartCost = 1 << 10
	// closeWait is the wait for a finished stream to close, which frees its
	// connection for the next call.
	closeWait = 250 * time.Millisecond
)

// An Assembler builds one answer from the events of one wire format.
type Assembler interface {
	// Add takes an event's data, and returns how many bytes it added to the
	// answer. An event that adds none, such as a keep-alive, is no progress.
	Add(data []byte) (grew int, err error)
	// Ended reports whether the provider has said that the answer is whole.
	Ended() bool
	// Answer is called once the answer has ended.
	Answer() (model.Answer, error)
	// Usage is what has been counted so far.
	Usage() model.Usage
}

// ErrLast is returned by [Assembler.Add] for the last event of a stream.
var ErrLast = errors.New("last event")

// Complete sends post, which is req in a wire format, and assembles the answer.
func (e *Endpoint) Complete(ctx context.Context, req model.Request, post Post, assembler Assembler) (model.Answer, error) {
	var answer model.Answer
	post.pictures = req.HasPictures()
	err := e.do(ctx, post, func(c *call, response *http.Response) (err error) {
		if err := c.stream(response, assembler); err != nil {
			return err
		}
		answer, err = assembler.Answer()
		return err
	})
	if err != nil {
		if failed, ok := errors.AsType[*model.Error](err); ok {
			failed.Usage = assembler.Usage()
		}
		return model.Answer{}, err
	}
	answer.Usage = assembler.Usage()
	return answer, nil
}

func (c *call) stream(response *http.Response, assembler Assembler) error {
	if kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); kind == "application/json" || kind == "text/html" {
		body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
		if err != nil {
			return err
		}
		if failure := parseFailure(body); failure != nil {
			return failure
		}
		return Fail(model.Setup, "%s answered with %s, not a stream; check base_url and format under [providers.%s]", c.url, kind, c.Provider)
	}
	size := 0
	// Some servers leave out the blank line that ends the last event.
	events := io.MultiReader(response.Body, strings.NewReader("\n\n"))
	for event, err := range sse.Read(events, &sse.ReadConfig{MaxEventSize: maxEvent}) {
		if err != nil {
			if assembler.Ended() {
				return nil
			}
			return err
		}
		if strings.TrimSpace(event.Data) == "" {
			continue
		}
		grew, err := assembler.Add([]byte(event.Data))
		if size += grew; size > MaxAnswer {
			return errTooLarge
		}
		if errors.Is(err, ErrLast) {
			c.idle.Reset(closeWait)
			_, _ = io.CopyN(io.Discard, response.Body, maxErrorBody)
			break
		}
		if err != nil {
			return err
		}
		if grew > 0 {
			c.progress()
		}
	}
	if !assembler.Ended() {
		return Fail(model.Outage, "the stream ended before the answer did")
	}
	return nil
}
