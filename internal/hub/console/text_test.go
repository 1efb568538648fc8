package console

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

func TestMarkdown(t *testing.T) {
	const id = `<a class="id" href="/ui/job_abcdefgh2345">job_abcdefgh2345</a>`
	for source, want := range map[string]string{
		"see job_abcdefgh2345.":              "see " + id + ".",
		"`job_abcdefgh2345`":                 "<code>" + id + "</code>",
		"job_status and a_job_abcdefgh2345":  "<p>job_status and a_job_abcdefgh2345</p>",
		"a <b>tag</b> & more":                "a &lt;b&gt;tag&lt;/b&gt; &amp; more",
		"<div>\nblock":                       "&lt;div&gt;<br>\nblock",
		"(https://a.example/?x=1&y=2).":      `href="https://a.example/?x=1&amp;y=2"` + outward + "https://a.example/?x=1&amp;y=2</a>).",
		"![logo](https://a.example/l.png)":   outward + "[image] logo</a>",
		"[click](javascript:alert(1))":       "<p>click</p>",
		"[approve](/ui/sign-in?code=x)":      "<p>approve</p>",
		"[job_abcdefgh2345](https://a.test)": outward + "job_abcdefgh2345</a></p>",
		"| a | b |\n|---|---|\n| 1 | 2 |":    "<pre><code>| a | b |\n|---|---|\n| 1 | 2 |",
		"left&#x202e;right":                  "left\uFFFDright",
	} {
		if got := string(markdown(source)); !strings.Contains(got, want) {
			t.Errorf("%q gives\n%s\nwant in it\n%s", source, got, want)
		}
	}
}

func TestALineKeepsItsCodeSpans(t *testing.T) {
	if got := inline("run `a <b>` or `cut"); got != "run <code>a &lt;b&gt;</code> or <code>cut</code>" {
		t.Errorf("got %s", got)
	}
}

func FuzzMarkdownMakesOnlyHarmlessElements(f *testing.F) {
	for _, seed := range []string{
		`[a](https://a.example/"onclick="x "t")`, "[![x](http://a.test)](http://b.test)", "<http://a.test/<x>", "```x\" onload=\"y\ncode\n```",
		"[a]: javascript:x\n[a]", "<!-- x --><?y?>", "[a](JaVaScRiPt&colon;x)", "7. thr_pr_412\n> *x*", strings.Repeat(">", 3000), "- | a\n  | b",
	} {
		f.Add(seed)
	}
	tags := strings.Fields("p a em strong code pre ul ol li blockquote br hr h1 h2 h3 h4 h5 h6")
	f.Fuzz(func(t *testing.T, source string) {
		made := string(markdown(source))
		for tokens := html.NewTokenizer(strings.NewReader(made)); tokens.Next() != html.ErrorToken; {
			token := tokens.Token()
			if token.Type != html.TextToken && !slices.Contains(tags, token.Data) {
				t.Fatalf("%q has %v", made, token)
			}
			for _, a := range token.Attr {
				harmless := map[string]bool{
					"href":  webAddress(a.Val) != "" || isID(strings.TrimPrefix(a.Val, "/ui/")),
					"class": a.Val == "id", "rel": true, "target": true, "title": true, "start": true,
				}
				if !harmless[a.Key] {
					t.Fatalf("%q has %v", made, a)
				}
			}
		}
	})
}
