package console

import (
	"bytes"
	"html"
	"html/template"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	markup "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"earshot/internal/lazy"
	"earshot/internal/record"
)

const outward = ` rel="noopener noreferrer nofollow" target="_blank">`

var linkable = lazy.Regexp(`\bhttps?://[^\s<>"'` + "`" + `]*[^\s<>"'` + "`" + `.,;:!?)\]]|\b[a-z]{3}_[a-z0-9_]+\b`)

func isID(word string) bool {
	return slices.Contains(record.IDsIn(word), word) || record.ApprovalPrefix.Names(word) && len(word) == len(record.ApprovalPrefix.New())
}

// linked returns text as HTML, with every ID a link.
func linked(plain string) template.HTML {
	var out strings.Builder
	writeLinked(&out, record.Printable(plain), false)
	return template.HTML(out.String())
}

// inline is [linked] for a line of Markdown, of which only code spans are kept.
func inline(line string) template.HTML {
	var out template.HTML
	for i, part := range strings.Split(line, "`") {
		if i%2 == 1 {
			out += "<code>" + linked(part) + "</code>"
		} else {
			out += linked(part)
		}
	}
	return out
}

func writeLinked(out *strings.Builder, plain string, addresses bool) {
	done := 0
	if addresses || strings.Contains(plain, "_") {
		for _, span := range linkable().FindAllStringIndex(plain, -1) {
			word := plain[span[0]:span[1]]
			safe := html.EscapeString(word)
			switch {
			case isID(word):
				safe = `<a class="id" href="/ui/` + safe + `">` + safe + `</a>`
			case addresses && webAddress(word) != "":
				safe = `<a href="` + safe + `"` + outward + safe + `</a>`
			}
			out.WriteString(html.EscapeString(plain[done:span[0]]) + safe)
			done = span[1]
		}
	}
	out.WriteString(html.EscapeString(plain[done:]))
}

// webAddress returns the address if it is safe to link to, and else "".
func webAddress(address string) string {
	parsed, err := url.Parse(address)
	if err == nil && (parsed.Scheme == "mailto" || parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")) {
		return address
	}
	return ""
}

// The parser knows no HTML, so that a tag is shown as the text that it is.
var converter = sync.OnceValue(func() goldmark.Markdown {
	without := func(parsers []util.PrioritizedValue, unwanted any) []util.PrioritizedValue {
		return slices.DeleteFunc(parsers, func(p util.PrioritizedValue) bool { return p.Value == unwanted })
	}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(without(parser.DefaultBlockParsers(), parser.NewHTMLBlockParser())...),
			parser.WithInlineParsers(without(parser.DefaultInlineParsers(), parser.NewRawHTMLParser())...),
			parser.WithParagraphTransformers(util.Prioritized(tables{}, 1)),
		)),
		goldmark.WithRendererOptions(markup.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(links{}, 1))),
	)
})

// markdown renders text with no raw HTML, no images, and links to the web only.
func markdown(source string) template.HTML {
	var rendered bytes.Buffer
	if err := converter().Convert([]byte(record.Printable(source)), &rendered); err != nil || rendered.Len() > 8*len(source)+1024 {
		// Markup that swells so much is not meant to be read.
		return `<pre>` + linked(source) + `</pre>`
	}
	// Every < and > in the result belongs to a tag, so what lies between is text.
	var out strings.Builder
	depth := 0
	for rest := rendered.String(); rest != ""; {
		between, after, found := strings.Cut(rest, "<")
		if depth > 0 {
			out.WriteString(between)
		} else {
			writeLinked(&out, record.Printable(html.UnescapeString(between)), true)
		}
		var tag string
		if tag, rest, _ = strings.Cut(after, ">"); strings.HasPrefix(tag, "code ") {
			// A fence's language would let the writer choose a class.
			out.WriteString("<code>")
		} else if found {
			out.WriteString("<" + tag + ">")
		}
		if strings.HasPrefix(tag, "a ") {
			depth++
		} else if tag == "/a" {
			depth--
		}
	}
	return template.HTML(out.String())
}

// links renders links and images. An image becomes a link, so nothing is fetched.
type links struct{}

func (l links) RegisterFuncs(register renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindLink, ast.KindImage, ast.KindAutoLink} {
		register.Register(kind, l.render)
	}
}

func (links) render(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	var address, label string
	switch node := node.(type) {
	case *ast.Link:
		address = string(node.Destination)
	case *ast.Image:
		address, label = string(node.Destination), "[image] "
	case *ast.AutoLink:
		label = string(node.Label(source))
	}
	opening, closing := html.EscapeString(label), ""
	if safe := html.EscapeString(webAddress(address)); safe != "" {
		opening, closing = `<a href="`+safe+`" title="`+safe+`"`+outward+opening, "</a>"
	}
	if !entering {
		opening = closing
	}
	_, err := w.WriteString(opening)
	return ast.WalkContinue, err
}

// tables keeps the rows of a table as they were written, in a fixed width.
type tables struct{}

func (tables) Transform(paragraph *ast.Paragraph, reader text.Reader, _ parser.Context) {
	rows := paragraph.Lines()
	for i := range rows.Len() {
		if row := rows.At(i); rows.Len() < 2 || !bytes.HasPrefix(row.Value(reader.Source()), []byte("|")) {
			return
		}
	}
	block := ast.NewCodeBlock()
	block.SetLines(rows)
	paragraph.Parent().ReplaceChild(paragraph.Parent(), paragraph, block)
}
