package forge

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"earshot/internal/hub/channel"
)

func TestDefuse(t *testing.T) {
	// ^ stands for the joiner.
	for _, want := range []string{
		"ask @^sam and (@^org/team), _@^all_",
		"&#64;^sam &#x40;^sam &commat;^sam",
		"mail sam@example.com, or see https://example.com/@scope/name",
		"`@Override` but \\`@^sam`",
		"```java\n@Test\n```\n@^sam",
		"<div>\n```\n@^sam\n```",
		"a | b\n-|-\n`x | @^sam`",
		"^/merge\n  ^/label ~bug\n/usr/bin/env and/or this",
	} {
		want = strings.ReplaceAll(want, "^", joiner)
		got := Defuse(strings.ReplaceAll(want, joiner, ""))
		if got != want || Defuse(got) != got {
			t.Errorf("got %+q, then %+q; want %+q", got, Defuse(got), want)
		}
	}
}

func TestMentionsNeedsTheWholeName(t *testing.T) {
	for text, want := range map[string]bool{
		"@earshot fix it": true, "please, @Earshot.": true,
		"@earshot-two": false, "me@earshot.dev": false, "`@earshot`": false, "@earshot/team": false, Defuse("@earshot"): false,
	} {
		if Mentions(text, "earshot") != want {
			t.Errorf("Mentions(%q) is not %v", text, want)
		}
	}
}

func TestLongLogKeepsWholeLinesOfBothEnds(t *testing.T) {
	const line = "a line of the middle\n"
	log, err := readEnds(strings.NewReader("first\n" + strings.Repeat(line, 500_000) + "last\n"))
	if err != nil || len(log) > logHead+logTail+100 {
		t.Fatalf("kept %d bytes: %v", len(log), err)
	}
	rest := string(bytes.ReplaceAll(log, []byte(line), nil))
	if !strings.HasPrefix(rest, "first\n[") || !strings.HasSuffix(rest, " bytes of this log were left out here]\nlast\n") {
		t.Errorf("apart from whole lines, the log has %q", rest)
	}
}

type transport func(*http.Request) *http.Response

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r), nil }

// inMemory returns a client that opens no socket.
func inMemory(t *testing.T, serve func(*http.Request) (int, http.Header, string)) *Client {
	c, err := NewClient("the service", "https://api.example", http.Header{})
	if err != nil {
		t.Fatal(err)
	}
	c.http.Transport = transport(func(r *http.Request) *http.Response {
		status, header, body := serve(r)
		return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body)), Request: r}
	})
	return c
}

func TestRateLimitSilencesTheClientForItsTime(t *testing.T) {
	for _, tc := range []struct {
		status int
		header http.Header
		body   string
		want   time.Duration
	}{
		{403, http.Header{"Retry-After": {"7"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"300"}}, "", 7 * time.Second},
		{403, http.Header{"Date": {"Thu, 01 Jan 1970 00:01:00 GMT"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"300"}}, "", 4 * time.Minute},
		{403, nil, `{"message": "You have exceeded a secondary rate limit"}`, time.Minute},
		{429, nil, "", time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			requests := 0
			c := inMemory(t, func(*http.Request) (int, http.Header, string) { requests++; return tc.status, tc.header, tc.body })
			for i, wantRequests := range []int{1, 1, 2} {
				_, err := c.Do(t.Context(), Request{}, nil)
				if limit, _ := errors.AsType[channel.RateLimited](err); requests != wantRequests || i == 0 && limit.Wait != tc.want {
					t.Fatalf("call %d: %v after %d requests, want a wait of %s", i, err, requests, tc.want)
				}
				time.Sleep(tc.want / 2)
			}
		})
	}
}

func TestWritesAreASecondApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var at []time.Duration
		c := inMemory(t, func(*http.Request) (int, http.Header, string) {
			at = append(at, time.Since(start))
			return 201, nil, ""
		})
		for range 3 {
			go c.Do(t.Context(), Request{Method: http.MethodPost, Body: "x"}, nil) //nolint:errcheck // the times tell
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		if want := []time.Duration{0, time.Second, 2 * time.Second}; !slices.Equal(at, want) {
			t.Errorf("writes at %v, want %v", at, want)
		}
	})
}

func TestTokenStaysWithTheAPI(t *testing.T) {
	var sentTo []string
	c := inMemory(t, func(r *http.Request) (int, http.Header, string) {
		if r.Header.Get("Authorization") != "" {
			sentTo = append(sentTo, r.URL.Host)
		}
		if r.URL.Host == "api.example" {
			return 302, http.Header{"Location": {"https://logs.api.example/1"}}, ""
		}
		return 200, http.Header{"Link": {`<https://other.example/x?page=2>; rel="next"`}}, ""
	})
	answer, err := c.Do(t.Context(), Request{Path: "/list?page=1", Token: "t"}, nil)
	if err != nil || answer.Next != "/list?page=2" || !slices.Equal(sentTo, []string{"api.example"}) {
		t.Errorf("the token went to %v, and the next page is %q: %v", sentTo, answer.Next, err)
	}
}

func TestLateLogLeavesTheEventAndSaysSo(t *testing.T) {
	event := channel.Event{Summary: "CI failed", Body: []byte("payload")}
	new(Memory).AttachLog(&event, nil, context.DeadlineExceeded)
	if string(event.Body) != "payload" || !strings.Contains(event.Text, "in time") {
		t.Errorf("got %+v", event)
	}
}

func TestHeadlineCutsNoWordThatASummaryCouldShow(t *testing.T) {
	word := strings.Repeat("k", 100)
	if got := Headline("sam commented", strings.Repeat("so\n", 50)+word); !strings.HasSuffix(got, "so "+word) {
		t.Errorf("got %q", got)
	}
}
