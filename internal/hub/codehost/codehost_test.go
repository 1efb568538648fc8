package codehost

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/locate"
	scrub "earshot/internal/redact"
)

type anyHost struct {
	channel.Forge
	channel.Host
}

func TestTheRouterPaysLittleForItsTools(t *testing.T) {
	var hosts locate.Hosts
	tools := &Tools{Config: config.NewLive(new(config.Config)), Hosts: func() locate.Hosts { return hosts }}
	if offered := len(tools.ForRouter()) + len(tools.ForWorker()); offered != 0 {
		t.Errorf("with no token, %d tools are offered", offered)
	}
	hosts = locate.Hosts{{Forge: anyHost{}}}
	all := agent.OnDemand(tools.ForRouter())
	use := all[len(all)-1]
	tokens := window.Tokens(use.Name + use.Description + string(use.Schema))
	if t.Log(tokens); tokens > 150 {
		t.Errorf("%d tokens for:\n%s", tokens, use.Description)
	}
}

const patch = "@@ -1,3 +1,3 @@ func a() {\n one\n-two\n+2\n\n@@ -9 +9,2 @@\n-nine\n\\ No newline at end of file\n+9\n++++ ten\n"

func TestACommentFindsItsLinesOrGoesIntoTheText(t *testing.T) {
	files := []channel.FileDiff{{Path: "a/new.go", OldPath: "old.go", Patch: patch}, {Path: "logo.png", OldPath: "logo.png"}}
	type line = channel.DiffLine
	for _, c := range []struct {
		remark
		first, last line
		why         string
	}{
		{remark{Path: "a/new.go", Line: 2}, line{New: 2}, line{New: 2}, ""},
		{remark{Path: "b/a/new.go", Line: 1, StartLine: 3}, line{Old: 1, New: 1}, line{Old: 3, New: 3}, ""},
		{remark{Path: "a/new.go", Line: 10}, line{New: 10}, line{New: 10}, ""},
		{remark{Path: "old.go", Line: 9, Side: "LEFT"}, line{Old: 9}, line{Old: 9}, ""},
		{remark: remark{Path: "a/new.go", Line: 9, StartLine: 3}, why: "1-3, 9-10"},
		{remark: remark{Path: "a/new.go", Line: 10, Side: "old"}, why: "1-3, 9"},
		{remark: remark{Path: "logo.png", Line: 1}, why: "none"},
		{remark: remark{Path: "old.go", Line: 1}, why: "no such file"},
	} {
		var review channel.Review
		c.Text = "Look here."
		args := reviewArgs{Text: "Open:\n```", Comments: []remark{{Path: "a/new.go", Line: 1, Text: "Fine."}, c.remark}}
		moved, err := compose(&review, args, files, strings.Clone)
		last := review.Comments[len(review.Comments)-1]
		placed := c.why == "" && len(moved) == 0 && last.First == c.first && last.Last == c.last && last.Path == "a/new.go"
		inText := c.why != "" && len(moved) == 1 && strings.HasSuffix(moved[0], c.why) &&
			strings.HasPrefix(review.Text, "Open:\n```\n```\n") && strings.HasSuffix(review.Text, c.Text)
		if err != nil || !placed && !inText {
			t.Errorf("%+v gives %+v, %q and %v", c.remark, review, moved, err)
		}
	}
}

func TestASuggestionIsOnlyEverWhatWasMeant(t *testing.T) {
	hide := strings.NewReplacer("hunter2", "[redacted:KEY]").Replace
	for given, want := range map[string]string{
		`{"suggestion": "\tx := 1\n"}`:                    "\tx := 1\n",
		"{\"suggestion\": \"```suggestion\\n  y\\n```\"}": "  y\n",
		`{"delete": true}`:                                "",
		`{"suggestion": ""}`:                              "none",
		`{"suggestion": "key = hunter2"}`:                 "none",
	} {
		var r remark
		if err := json.Unmarshal([]byte(given), &r); err != nil {
			t.Fatal(err)
		}
		c, got := r.comment(hide), "none"
		if c.Suggestion != nil {
			got = *c.Suggestion
		}
		if got != want || strings.Contains(c.Text, "hunter2") {
			t.Errorf("%s gives %q and the text %q, want %q", given, got, c.Text, want)
		}
	}
}

func TestAKeyInADiffIsHiddenAndTheNumbersHold(t *testing.T) {
	random := make([]byte, 48)
	rand.Read(random)
	key, kind := base64.StdEncoding.EncodeToString(random), "RSA PRIVATE "+"KEY-----\n"
	added := "@@ -0,0 +1,5 @@\n+-----BEGIN " + kind + "+" + key + "\n+" + key + "\n+-----END " + kind + "+after\n"
	if shown, _ := new(scrub.Set).Scrubber().Bytes([]byte(numbered(added))); strings.Contains(string(shown), key) ||
		!strings.HasSuffix(string(shown), "5 +after\n") {
		t.Errorf("the diff is shown as:\n%s", shown)
	}
}

func FuzzEveryNumberedLineTakesAComment(f *testing.F) {
	f.Add(patch)
	f.Fuzz(func(t *testing.T, patch string) {
		for _, hunk := range hunks(patch) {
			for _, r := range hunk {
				if _, _, found := span(patch, false, r.New, r.New); r.New > 0 && !found {
					t.Fatalf("line %d of %q takes none", r.New, patch)
				}
			}
		}
	})
}
