package slack

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/slack/slacktest"
)

func (r *rig) send(message channel.Message) error {
	message.Queued = time.Now()
	_, err := r.Send(r.t.Context(), message)
	return err
}

func TestALongReplyIsPostedOnceAcrossALostAnswer(t *testing.T) {
	for _, conversation := range []string{"C1", "D1"} {
		r := newRig(t)
		asked, event := r.hear(conversation, "", "USAM", mention+"explain")
		r.must(r.send(channel.Message{ID: "earlier", To: event.ReplyTo, Text: "On it."}))
		var text strings.Builder
		for i := range 700 {
			fmt.Fprintf(&text, "w%d && a<b && é\n\n", i)
		}
		message := channel.Message{ID: "long", To: event.ReplyTo, Text: text.String()}
		r.slack.Fail("chat.postMessage", slacktest.Fault{}, slacktest.Fault{}, slacktest.Fault{}, slacktest.Fault{LoseAnswer: true})
		if err := r.send(message); err == nil || errors.As(err, new(channel.Permanent)) {
			t.Fatalf("a lost answer gave %v", err)
		}
		message.Retry = true
		r.must(r.send(message))
		r.must(r.send(message))

		var parts []string
		for _, post := range r.slack.WaitPosts(1)[1:] {
			parts = append(parts, post.Text)
			if (post.ThreadTS == asked.TS) != (conversation == "C1") || len(post.Text) > maxPart {
				t.Errorf("%d bytes were posted in %s, thread %q", len(post.Text), conversation, post.ThreadTS)
			}
		}
		if strings.Join(parts, "\n\n") != markup(message.Text) {
			t.Errorf("the %d parts in %s are not the reply, once", len(parts), conversation)
		}
	}
}

func TestFailuresTellTheOutboxWhatToDo(t *testing.T) {
	r := newRig(t)
	message := channel.Message{ID: "m", To: address{"C1", ""}.String(), Text: "hi"}
	r.slack.Fail("chat.postMessage", slacktest.Fault{RetryAfter: 7}, slacktest.Fault{Error: "internal_error"}, slacktest.Fault{Error: "not_in_channel"})
	if err := r.send(message); !errors.Is(err, channel.RateLimited{Wait: 7 * time.Second}) {
		t.Errorf("a rate limit gave %v", err)
	}
	if err := r.send(message); err == nil || errors.As(err, new(channel.Permanent)) {
		t.Errorf("an outage gave %v", err)
	}
	if err := r.send(message); !errors.As(err, new(channel.Permanent)) || !strings.Contains(err.Error(), "invite") {
		t.Errorf("a refusal gave %v", err)
	}
	if err := r.send(channel.Message{To: "C1"}); !errors.As(err, new(channel.Permanent)) {
		t.Errorf("a bad address gave %v", err)
	}
}

func TestOnlyAnApproversPressCounts(t *testing.T) {
	r := newRig(t)
	r.listen()
	asked, event := r.hear("C1", "", "USAM", mention+"refund")
	r.must(r.send(channel.Message{ID: "m", To: event.ReplyTo, Text: "May I `POST /v1/refunds`?", Approval: "apr_1"}))
	request := r.slack.WaitPosts(1)[0]

	_, err := r.receive([]byte("payload=" + url.QueryEscape(string(r.slack.Press(request, "USAM", "Approve")))))
	r.must(err)
	posts := r.slack.WaitPosts(2)
	if note := posts[1]; note.OnlyFor != "USAM" || note.ThreadTS != asked.TS || !strings.Contains(note.Text, "only an approver") {
		t.Errorf("the refused presser got %+v", note)
	}

	r.slack.Push("interactive", r.slack.Press(posts[0], "UBOSS", "Deny"))
	r.slack.WaitUnacked(0)
	if got, want := r.hub.Verdicts(), []channeltest.Verdict{{Source: "slack", Author: "UBOSS", ApprovalID: "apr_1"}}; !slices.Equal(got, want) {
		t.Errorf("verdicts: %+v", got)
	}
	if blocks := string(r.slack.WaitPosts(1)[0].Blocks); strings.Contains(blocks, "button") || !strings.Contains(blocks, "Denied by") || !strings.Contains(blocks, "refunds") {
		t.Errorf("the request now shows %s", blocks)
	}
}

var markupCases = map[string]string{
	"# Done\n**bold**, *slanted*, ~~gone~~, snake_case_name": "*Done*\n\n*bold*, _slanted_, ~gone~, snake_case_name",
	"[PR 4](https://x.example/?a=1&b=2) <https://y.example>": "<https://x.example/?a=1&amp;b=2|PR 4> <https://y.example>",
	"- one\n  - two\n\n3. three":                             "• one\n    • two\n\n3. three",
	"```go\nif a < b && **c** {\n```":                        "```\nif a &lt; b &amp;&amp; **c** {\n```",
	"> quoted\n> `a\\*<b>`":                                  "> quoted\n> `a\\*&lt;b&gt;`",
	"| a | b |\n|---|---|":                                   "```\n| a | b |\n|---|---|\n```",
	"hi <!channel> <@U1> &lt;!here&gt;":                      "hi &lt;!channel&gt; &lt;@U1&gt; &lt;!here&gt;",
	"<!everyone>":                                            "&lt;!everyone&gt;",
	"[all](!channel) [x](@U1)":                               "all (!channel) x (@U1)",
	"[a><!here](https://x.example)":                          "<https://x.example|a&gt;&lt;!here>",
}

func TestMarkup(t *testing.T) {
	for markdown, want := range markupCases {
		if got := markup(markdown); got != want {
			t.Errorf("%q gave %q, want %q", markdown, got, want)
		}
	}
}

func FuzzMarkupNotifiesNobody(f *testing.F) {
	for markdown := range markupCases {
		f.Add(markdown)
	}
	webLink := regexp.MustCompile(`<https?://[^<>]*>`)
	f.Fuzz(func(t *testing.T, markdown string) {
		if got := markup(markdown); strings.Contains(webLink.ReplaceAllString(got, ""), "<") {
			t.Errorf("%q gave %q", markdown, got)
		}
	})
}
