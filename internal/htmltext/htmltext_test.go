package htmltext

import (
	"net/url"
	"strings"
	"testing"
)

var address = &url.URL{Scheme: "https", Host: "docs.example.com", Path: "/guide/start.html"}

func TestAPageBecomesMarkdown(t *testing.T) {
	for source, want := range map[string]string{
		`<h2>Use<a href="#use">¶</a></h2><p>See <a href="../api?a=1&amp;b=2" title="x">the <b>API</b></a>.`: "## Use¶\n\n" +
			"See [the **API**](https://docs.example.com/api?a=1&b=2).",
		`<base href="/v2/"><img src="a.png" alt="A"><img src="data:image/png;base64,AAAA"><a href="javascript:go()">b</a>`: "![A]" +
			"(https://docs.example.com/v2/a.png)b",
		"<pre><code class=language-go>if a &lt; b {\n\t<span class=k>return</span>\n}</code></pre>": "```go\nif a < b {\n\treturn\n}\n```",
		`<table><tr><th>Key<th>Is<tr><td>a<td><code>1</code></table>`:                               "| Key | Is |\n|---|---|\n| a | `1` |",
		`<table><tr><td>a<td>b<td><ul><li>c</ul></table>`:                                           "a\n\nb\n\n- c",
		`<p>Vec&lt;T&gt; has snake_case_names, 2*3*4 and &amp;lt;`:                                  "Vec<T> has snake_case_names, 2*3*4 and &lt;",
		`<script>a</script><style>b</style><svg><title/><text>c</text></svg><!-- d -->e`:            "e",
		`<nav>menu</nav><div>banner</div><div><main>text</main></div>`:                              "text\n\nbanner\n\nmenu",
		"<h2>Use C#</h2><h3>#</h3><h4></h4><h1>Two<br>lines</h1>":                                   "## Use C#\n\n### #\n\n# Two lines",
		"<pre><code>a</code><code>b</code><button>copy</button></pre><button>Pay":                   "```\na\nb\n```\n\nPay",
	} {
		if _, got := Page(source, address); got != want {
			t.Errorf("%s\ngives %q\n want %q", source, got, want)
		}
	}
}

func TestALetterKeepsItsLinesAndQuotations(t *testing.T) {
	const source = `<title>x</title><div>Yes,</div><div>see <a href="https://x.example/">https://x.example/</a></div><div><br></div>` +
		`<table><tr><td><b>From:</b><td>Sam<tr><td><b>Sent:</b><td><img src="https://x.example/p">Monday</table><blockquote>a<br>b</blockquote>`
	if got, want := Letter(source), "Yes,\nsee https://x.example/\n\nFrom: Sam\nSent: Monday\n\n> a\n> b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzNoTextIsFatal(f *testing.F) {
	f.Add(`<h1>#</h1><a href="x"><h2>a</h2></a><ol start=2><li><pre><code>b</code></pre></ol><table><tr><td colspan=2><b>c</b></table>`)
	f.Add(`<main><nav><blockquote><i> </i><br><img src=a alt=b><del>c</del><hr></blockquote></nav><table><caption>d<tr><th rowspan=2></table>`)
	f.Fuzz(func(_ *testing.T, source string) {
		Page(source, address)
		Letter(source)
	})
}

func TestTheTextStaysInProportionToItsSource(t *testing.T) {
	many := strings.Repeat
	for name, source := range map[string]string{
		"depth":            many("<blockquote>", 5000),
		"quoted lines":     many("<blockquote>", 400) + many("a<br>", 2000),
		"lists":            many("<ul><li>", 200) + many("a<br>", 2000),
		"an unclosed link": `<p><a href="https://x.example/` + many("a", 10_000) + `">` + many("<p>a", 2000),
		"spans":            "<table><tr><td colspan=1000000000 rowspan=1000000000>a</table>",
		"a ragged table":   "<table><tr>" + many("<td>a", 1000) + many("<tr><td>a", 1000) + "</table>",
		"tags":             many("<p>a", 2*maxLetterTags),
	} {
		_, page := Page(source+"the end", address)
		for _, text := range []string{page, Letter(source + "the end")} {
			if len(text) > 12*len(source) || !strings.Contains(text, "the end") {
				t.Errorf("%s: %d bytes became %d, ending %q", name, len(source), len(text), text[max(len(text)-50, 0):])
			}
		}
	}
}
