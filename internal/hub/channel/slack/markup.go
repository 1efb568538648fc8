package slack

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/slack-go/slack/slackutilsx"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// markup turns Markdown into Slack's markup. Slack notifies people only for
// what stands between angle brackets, and the only ones left are web links.
func markup(markdown string) string {
	source := document(markdown)
	parser := goldmark.DefaultParser()
	return strings.TrimSpace(source.children(parser.Parse(text.NewReader(source)), "\n\n"))
}

// A document is the Markdown source that nodes point into.
type document []byte

func (d document) children(parent ast.Node, separator string) string {
	var parts []string
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if node.Type() == ast.TypeInline {
			parts = append(parts, d.inline(node))
		} else {
			parts = append(parts, d.block(node))
		}
	}
	return strings.Join(parts, separator)
}

func (d document) block(node ast.Node) string {
	switch node := node.(type) {
	case *ast.Heading:
		return "*" + d.children(node, "") + "*"
	case *ast.CodeBlock, *ast.FencedCodeBlock:
		return "```\n" + d.lines(node) + "\n```"
	case *ast.HTMLBlock:
		if node.HasClosure() {
			return d.lines(node) + "\n" + escape(node.ClosureLine.Value(d))
		}
		return d.lines(node)
	case *ast.Blockquote:
		return "> " + strings.ReplaceAll(d.children(node, "\n"), "\n", "\n> ")
	case *ast.List:
		return d.list(node)
	case *ast.ThematicBreak:
		return "———"
	case *ast.Paragraph:
		if table := d.lines(node); strings.HasPrefix(table, "|") && strings.Contains(table, "\n|") {
			return "```\n" + table + "\n```" // only fixed width keeps its columns
		}
	}
	return d.children(node, "")
}

func (d document) lines(node ast.Node) string {
	return strings.TrimRight(escape(node.Lines().Value(d)), "\n")
}

func (d document) list(list *ast.List) string {
	var items []string
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := "•"
		if list.IsOrdered() {
			marker = fmt.Sprintf("%d.", list.Start+len(items))
		}
		body := d.children(item, "\n")
		if !strings.Contains(body, "```") { // indenting would change the code
			body = strings.ReplaceAll(body, "\n", "\n    ")
		}
		items = append(items, marker+" "+body)
	}
	return strings.Join(items, "\n")
}

func (d document) inline(node ast.Node) string {
	switch node := node.(type) {
	case *ast.Text:
		value := node.Value(d)
		if !node.IsRaw() {
			// The parser's extensions, strikethrough among them, cost time at every start.
			value = bytes.ReplaceAll(unescape(value), []byte("~~"), []byte("~"))
		}
		if node.SoftLineBreak() || node.HardLineBreak() {
			return escape(value) + "\n"
		}
		return escape(value)
	case *ast.RawHTML:
		return escape(node.Segments.Value(d))
	case *ast.CodeSpan:
		return "`" + d.children(node, "") + "`"
	case *ast.Emphasis:
		if node.Level == 2 {
			return "*" + d.children(node, "") + "*"
		}
		return "_" + d.children(node, "") + "_"
	case *ast.AutoLink:
		if node.AutoLinkType == ast.AutoLinkEmail {
			return escape(node.Label(d))
		}
		return link(node.URL(d), "")
	case *ast.Link:
		return link(unescape(node.Destination), d.children(node, ""))
	case *ast.Image:
		return link(unescape(node.Destination), d.children(node, ""))
	}
	return d.children(node, "")
}

// link makes links of web addresses only: [x](!channel) must not become <!channel|x>.
func link(destination []byte, label string) string {
	url := escape(destination)
	isWeb := strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://")
	switch {
	case isWeb && !strings.ContainsAny(url, "| \n") && !strings.ContainsAny(label, "<\n"):
		return "<" + strings.TrimSuffix(url+"|"+label, "|") + ">"
	case label == "":
		return url
	}
	return label + " (" + url + ")"
}

func escape(value []byte) string { return slackutilsx.EscapeMessage(string(value)) }

func unescape(value []byte) []byte {
	return util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value)))
}
