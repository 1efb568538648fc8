package via

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"earshot/internal/link"
	"earshot/internal/redact"
)

// A provider answers each request with body, and counts what was taken of it.
type provider struct {
	body     io.Reader
	requests []*http.Request
	taken    int
}

func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	p.requests = append(p.requests, r)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Openai-Organization": {"acme"}}, Body: io.NopCloser(p)}, nil
}

func (p *provider) Read(into []byte) (int, error) {
	n, err := p.body.Read(into)
	p.taken += n
	return n, err
}

func start(t *testing.T, calls *Calls, p *provider) {
	t.Helper()
	call := link.ModelCall{ID: "one", URL: "http://127.0.0.1:1/v1/messages", Header: http.Header{"Anthropic-Version": {"1"}}}
	if err := calls.Start(call, nil, p); err != nil {
		t.Fatal(err)
	}
	synctest.Wait()
}

func TestALongAnswerArrivesWholeThroughASmallWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := make([]byte, 10*window+7)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want)
		var calls Calls
		p := &provider{body: bytes.NewReader(want)}
		start(t, &calls, p)
		start(t, &calls, p)
		defer calls.End("one")
		var got []byte
		for part := (link.ModelPart{}); !part.Last; got = append(got, part.Data...) {
			read := link.ModelRead{ID: "one", Offset: int64(len(got)), Gather: time.Second}
			lost, _ := calls.Read(t.Context(), read)
			synctest.Wait()
			var err error
			if part, err = calls.Read(t.Context(), read); err != nil || !bytes.HasPrefix(part.Data, lost.Data) || len(part.Header) > 0 {
				t.Fatalf("a repeated read gave other bytes, the headers %v or the error %v", part.Header, err)
			}
			if ahead := p.taken - len(got); ahead > window+chunk {
				t.Fatalf("%d bytes were read ahead", ahead)
			}
		}
		if !bytes.Equal(got, want) || len(p.requests) != 1 {
			t.Errorf("%d requests gave %d of %d bytes", len(p.requests), len(got), len(want))
		}
		if header := p.requests[0].Header; len(header) != 1 || header.Get("Anthropic-Version") != "1" {
			t.Errorf("the provider was sent %v", header)
		}
		for _, offset := range []int64{-1, 0, 1 << 40} {
			if _, err := calls.Read(t.Context(), link.ModelRead{ID: "one", Offset: offset}); err == nil {
				t.Errorf("the offset %d was read", offset)
			}
		}
	})
}

func TestACallLivesOnlyWhileItIsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent, hangUp := io.Pipe()
		var calls Calls
		p := &provider{body: silent}
		start(t, &calls, p)
		ctx := p.requests[0].Context()
		context.AfterFunc(ctx, func() { hangUp.Close() })
		for range 100 {
			if part, err := calls.Read(t.Context(), link.ModelRead{ID: "one", Gather: time.Hour}); err != nil || part.Last {
				t.Fatalf("a slow answer gave %+v, %v", part, err)
			}
		}
		time.Sleep(link.ModelCallPatience + time.Second)
		if _, err := calls.Read(t.Context(), link.ModelRead{ID: "one"}); err == nil || ctx.Err() == nil {
			t.Error("an abandoned call goes on")
		}
	})
}

type unreachable struct{}

func (unreachable) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("no route")
}

func TestCallsAreLimitedInNumberAndSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls Calls
		if err := calls.Start(link.ModelCall{ID: "large", Body: make([]byte, link.MaxModelRequest+1)}, nil, unreachable{}); err == nil {
			t.Error("an oversized request was taken")
		}
		for i := range maxCalls + 1 {
			if err := calls.Start(link.ModelCall{ID: fmt.Sprint(i)}, nil, unreachable{}); errors.Is(err, link.ErrAway) != (i == maxCalls) {
				t.Fatalf("call %d: %v", i, err)
			}
		}
		if part, _ := calls.Read(t.Context(), link.ModelRead{ID: "0"}); !part.Last || part.Broken != "no route" {
			t.Errorf("a failed call gave %+v", part)
		}
	})
}

func TestTheHubHasNoSayInWhereTheKeyGoes(t *testing.T) {
	own := http.Header{"Anthropic-Workspace-Id": {"mine"}, "X-Portkey-Config": {"pinned"}}
	for _, c := range []struct{ name, value, want string }{
		{"Anthropic-Workspace-Id", "theirs", "mine"},
		{"Anthropic_workspace_id", "theirs", ""},
		{"X-Portkey-Config", "theirs", "pinned"},
		{"X-Team", "billing-2", "billing-2"},
		{"Http-Referer", "https://app.example", "https://app.example"},
		{"Host", "other", "refused"},
		{"X-Forwarded-Host", "other", "refused"},
		{"x_portkey_custom_host", "other", "refused"},
		{"X-Portkey-Api-Key", "theirs", "refused"},
		{"Helicone-Target-Url", "other", "refused"},
		{"Connection", "Anthropic-Workspace-Id", "refused"},
		{"X-Team", "other.example", "refused"},
		{"X-Team", `{"to":"other"}`, "refused"},
	} {
		got, err := joinHeaders(link.ModelCall{Header: http.Header{c.name: {c.value}}}, own)
		if refused := c.want == "refused"; (err != nil) != refused || !refused && got.Get(c.name) != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

type refuser struct{}

func (refuser) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader("bad " + r.Header.Get("X-Gate")))}, nil
}

func TestARefusalTakesNoSecondKeyToTheHub(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls Calls
		value, known := fmt.Sprint("gate-", rand.Uint64()), new(redact.Set)
		known.Add("GATE", value)
		if err := calls.Start(link.ModelCall{ID: "one"}, http.Header{"X-Gate": {value}}, Masked{refuser{}, known}); err != nil {
			t.Fatal(err)
		}
		defer calls.End("one")
		synctest.Wait()
		if part, err := calls.Read(t.Context(), link.ModelRead{ID: "one"}); string(part.Data) != "bad [redacted:GATE]" {
			t.Errorf("got %q, %v", part.Data, err)
		}
	})
}
