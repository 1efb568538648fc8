package mail

import (
	"bytes"
	"strings"
	"unicode"

	"golang.org/x/net/html"
)

// htmlText gives the words of an HTML mail, with quotations marked by ">" as in
// plain mail. It builds no tree, so nesting costs nothing.
func htmlText(source []byte) string {
	var page textPage
	tokens := html.NewTokenizer(bytes.NewReader(source))
	for tokens.Next() != html.ErrorToken {
		switch token := tokens.Token(); token.Type {
		case html.TextToken:
			page.words(token.Data)
		case html.StartTagToken, html.SelfClosingTagToken:
			page.tag(token, +1)
		case html.EndTagToken:
			page.tag(token, -1)
		}
	}
	page.endLine()
	return page.out.String()
}

type textPage struct {
	out, line strings.Builder
	// These count the open elements of each sort.
	quoted, verbatim, hidden int
	// A link's target is written after its label, unless they are the same.
	href, label string
}

func (p *textPage) words(text string) {
	if p.hidden > 0 {
		return
	}
	p.label = text
	for _, r := range text {
		switch {
		case p.verbatim > 0 && r == '\n':
			p.newLine()
		case p.verbatim > 0 || !unicode.IsSpace(r):
			p.line.WriteRune(r)
		case p.line.Len() > 0 && !strings.HasSuffix(p.line.String(), " "):
			p.line.WriteByte(' ')
		}
	}
}

// tag takes a start tag with a step of +1, and an end tag with -1.
func (p *textPage) tag(token html.Token, step int) {
	switch token.Data {
	case "script", "style", "title":
		p.hidden = max(p.hidden+step, 0)
	case "blockquote":
		p.endLine()
		p.quoted = max(p.quoted+step, 0)
	case "pre":
		p.endLine()
		p.verbatim = max(p.verbatim+step, 0)
	case "br":
		p.newLine()
	case "div", "tr", "ul", "ol", "hr":
		p.endLine()
	case "p", "h1", "h2", "h3", "h4", "table":
		if p.endLine(); step < 0 {
			p.newLine()
		}
	case "li":
		if p.endLine(); step > 0 {
			p.words("- ")
		}
	case "td", "th":
		p.words(" ")
	case "a":
		if strings.HasPrefix(p.href, "http") && p.href != strings.TrimSpace(p.label) {
			p.words(" (" + p.href + ")")
		}
		p.href = ""
		for _, attribute := range token.Attr {
			if attribute.Key == "href" {
				p.href = attribute.Val
			}
		}
	}
}

func (p *textPage) endLine() {
	if p.line.Len() > 0 {
		p.newLine()
	}
}

func (p *textPage) newLine() {
	p.out.WriteString(strings.TrimRight(strings.Repeat("> ", min(p.quoted, maxDepth))+p.line.String(), " ") + "\n")
	p.line.Reset()
}
