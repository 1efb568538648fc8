package wire

import (
	"cmp"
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
	// tokensPerSecond is about as fast as large hosted models write.
	tokensPerSecond = 100
)

// An Assembler builds one answer from the events of one wire format.
type Assembler interface {
	// Add takes an event's data, and returns how many bytes it added to the
	// answer. An event that adds none, such as a keep-alive, is no progress.
	Add(data []byte) (grew int, err error)
	// Working reports whether the model is known to be at work on something that
	// the stream does not show, such as its thinking. Keep-alives then are progress.
	Working() bool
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
	var size int
	var worked time.Time
	began := time.Now()
	post.pictures = req.HasPictures()
	err := e.do(ctx, post, func(c *call, response *http.Response) (err error) {
		if size, err = c.stream(response, assembler); err != nil {
			worked = c.progressed
			return err
		}
		answer, err = assembler.Answer()
		return err
	})
	if err != nil {
		used, took := assembler.Usage(), time.Since(began)
		if !assembler.Ended() && (size > 0 || ctx.Err() != nil || took >= cmp.Or(e.IdleTimeout, DefaultIdleTimeout)) {
			spent := took
			if size > 0 && !assembler.Working() {
				// Text shows as it is written, so nothing was written in the silence after it.
				spent = max(worked.Sub(began), 0)
			}
			used = e.likelyUsage(used, req, size, spent)
		}
		failed, ok := errors.AsType[*model.Error](err)
		if !ok {
			return model.Answer{Usage: used}, err
		}
		failed.Usage, failed.Costly = used, took >= cmp.Or(e.Timeout, DefaultTimeout)
		return model.Answer{}, err
	}
	answer.Usage = assembler.Usage()
	return answer, nil
}

// likelyUsage completes the counts of a call that was cut off. Providers bill what
// the model had written, shown or not, and only count it in the last event.
func (e *Endpoint) likelyUsage(counted model.Usage, req model.Request, size int, took time.Duration) model.Usage {
	written := min(max(size/4, int(took.Seconds()*tokensPerSecond)), cmp.Or(e.MaxOutputTokens, DefaultMaxTokens))
	counted.Prompt, counted.Output = cmp.Or(counted.Prompt, req.Tokens), max(counted.Output, written)
	return counted
}

// stream gives the response to the assembler, and returns the size of the answer so far.
func (c *call) stream(response *http.Response, assembler Assembler) (size int, err error) {
	if kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); kind == "application/json" || kind == "text/html" {
		return 0, c.noStream(response, kind)
	}
	// Keep-alives may be comments, which never come as events.
	body := io.TeeReader(response.Body, onWrite(func() {
		if assembler.Working() {
			c.progress()
		}
	}))
	// Some servers leave out the blank line that ends the last event.
	for event, err := range sse.Read(io.MultiReader(body, strings.NewReader("\n\n")), &sse.ReadConfig{MaxEventSize: maxEvent}) {
		if err != nil {
			if assembler.Ended() {
				return size, nil
			}
			return size, err
		}
		if Blank(event.Data) {
			continue
		}
		grew, err := assembler.Add([]byte(event.Data))
		if size += grew; size > MaxAnswer {
			return size, errTooLarge
		}
		if errors.Is(err, ErrLast) {
			c.idle.Reset(closeWait)
			_, _ = io.CopyN(io.Discard, response.Body, maxErrorBody)
			break
		}
		if err != nil {
			return size, err
		}
		if grew > 0 {
			c.progress()
		}
	}
	if !assembler.Ended() {
		return size, Fail(model.Outage, "the stream ended before the answer did")
	}
	return size, nil
}

func (c *call) noStream(response *http.Response, kind string) error {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	if err != nil {
		return err
	}
	if failure := parseFailure(body); failure != nil {
		return failure
	}
	return Fail(model.Setup, "%s answered with %s, not a stream; check base_url and format under [providers.%s]", c.url, kind, c.Provider)
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
