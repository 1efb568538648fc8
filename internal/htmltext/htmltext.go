// Package htmltext turns HTML into Markdown for a model to read.
//
// Use [Page] for the web and [Letter] for mail. Anyone may have written the input,
// so the work and the result stay in proportion to it.
package htmltext

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
)

// Past so many tags, the rest of a text comes as plain words.
const (
	maxPageTags   = 200_000
	maxLetterTags = 5_000
)

// Page gives a page's title and its text, with absolute links. Its main part comes first.
func Page(source string, address *url.URL) (title, text string) {
	root, title := parse(source, maxPageTags, func(tag string) bool { return !among(tag, "span font u big small tt nobr strike") })
	if named := first(root, "base"); named != nil {
		if other, err := address.Parse(dom.GetAttributeOr(named, "href", "")); err == nil {
			address = other
		}
	}
	putMainFirst(root)
	tidyListings(root)
	bound(root, len(source), address)
	return title, render(root)
}

// Letter gives the words of a mail much as its plain form would have them: with
// quotations, lists and links, and without the tables and pictures of its layout.
func Letter(source string) string {
	root, _ := parse(source, maxLetterTags, func(tag string) bool { return among(tag, "a blockquote br li ol p pre ul h1 h2 h3 h4") })
	bound(root, len(source), new(url.URL))
	lines := strings.Split(render(root), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n")
}

func first(root *html.Node, tag string) *html.Node {
	return dom.FindFirstNode(root, func(n *html.Node) bool { return n.Type == html.ElementNode && n.Data == tag })
}

// putMainFirst drops nothing, but a long menu would fill all that is shown at first.
func putMainFirst(root *html.Node) {
	body := first(root, "body")
	if body == nil {
		return
	}
	is := func(tag, role string) func(*html.Node) bool {
		return func(n *html.Node) bool { return dom.NodeName(n) == tag || dom.GetAttributeOr(n, "role", "") == role }
	}
	if main := dom.FindFirstNode(body, is("main", "main")); main != nil {
		main.Parent.RemoveChild(main)
		body.InsertBefore(main, body.FirstChild)
	}
	for _, menu := range dom.FindAllNodes(body, is("nav", "navigation")) {
		menu.Parent.RemoveChild(menu)
		body.AppendChild(menu)
	}
}

// tidyListings keeps a listing's button, and its form in another language, from running on in its last line.
func tidyListings(root *html.Node) {
	for _, n := range dom.FindAllNodes(root, func(n *html.Node) bool { return n.Parent != nil && dom.NodeName(n.Parent) == "pre" }) {
		switch name := dom.NodeName(n); {
		case name == "button":
			n.Parent.RemoveChild(n)
		case name == "code" && n.PrevSibling != nil && dom.NodeName(n.PrevSibling) == "code":
			n.Parent.InsertBefore(&html.Node{Type: html.TextNode, Data: "\n"}, n)
		}
	}
}

func render(root *html.Node) string {
	// An escape would hide a key from the scrubber, and a name from grep.
	c := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		base.NewBasePlugin(), strikethrough.NewStrikethroughPlugin(),
		commonmark.NewCommonmarkPlugin(commonmark.WithListEndComment(false),
			commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip), commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip)),
		table.NewTablePlugin(table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithHeaderPromotion(true),
			table.WithNewlineBehavior(table.NewlineBehaviorPreserve)),
	))
	// The library writes "<" and ">" as entities whatever the mode. These two undo that.
	replace := func(priority int, pairs ...string) {
		replacer := strings.NewReplacer(pairs...)
		c.Register.TextTransformer(func(_ converter.Context, text string) string { return replacer.Replace(text) }, priority)
	}
	replace(converter.PriorityEarly, "&", "&amp;")
	replace(converter.PriorityLate, "&lt;", "<", "&gt;", ">", "&amp;", "&")
	c.Register.TagType("svg", converter.TagTypeRemove, converter.PriorityStandard)
	c.Register.TagType("template", converter.TagTypeRemove, converter.PriorityStandard)
	// The cells of a table that Markdown cannot hold must still stay apart.
	c.Register.TagType("td", converter.TagTypeBlock, converter.PriorityStandard)
	c.Register.TagType("th", converter.TagTypeBlock, converter.PriorityStandard)
	c.Register.Renderer(renderHeading, converter.PriorityEarly)
	text, _ := c.ConvertNode(root) // Only a wrong set of plugins fails.
	return string(text)
}

// renderHeading replaces the library's, which without escapes overwrites what stands before a final "#", and panics if nothing does.
func renderHeading(ctx converter.Context, w converter.Writer, n *html.Node) converter.RenderStatus {
	if !dom.NameIsHeading(dom.NodeName(n)) {
		return converter.RenderTryNext
	}
	var content bytes.Buffer
	ctx.RenderChildNodes(ctx, &content, n)
	if words := strings.Fields(content.String()); len(words) > 0 {
		fmt.Fprintf(w, "\n\n%s %s\n\n", strings.Repeat("#", int(n.Data[1]-'0')), strings.Join(words, " "))
	}
	return converter.RenderSuccess
}
