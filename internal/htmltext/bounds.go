package htmltext

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"golang.org/x/net/html"
)

const (
	// maxIndents bounds nested quotations and lists, each of which lengthens every line within.
	maxIndents = 10
	maxSpan    = 20
	maxCells   = 100_000
)

func among(name, names string) bool { return strings.Contains(" "+names+" ", " "+name+" ") }

// parse builds a tree of the tags that keep allows.
func parse(source string, maxTags int, keep func(tag string) bool) (root *html.Node, title string) {
	simple, title := simplify(source, maxTags, keep)
	root, err := html.Parse(strings.NewReader(simple))
	if err != nil { // It is nested too deeply.
		return parse(source, maxTags, func(tag string) bool { return tag == "br" })
	}
	return root, title
}

// simplify leaves out scripts, most attributes and the other tags. The parser repeats each
// unclosed formatting tag in every later paragraph, and without attributes it repeats three at most.
func simplify(source string, maxTags int, keep func(tag string) bool) (simple, title string) {
	var out strings.Builder
	var opened string
	inLine := false
	for tokens := html.NewTokenizer(strings.NewReader(source)); tokens.Next() != html.ErrorToken; {
		token, after := tokens.Token(), opened
		if opened = ""; token.Type == html.StartTagToken {
			opened = token.Data
		} else if token.Type == html.SelfClosingTagToken {
			tokens.NextIsNotRawText()
		}
		const unread = "script style title noscript iframe textarea noembed noframes"
		breaks := dom.NameIsBlockNode(token.Data) || among(token.Data, "br tr")
		switch {
		case token.Type == html.TextToken && after == "title" && title == "":
			title = strings.Join(strings.Fields(token.Data), " ")
		case token.Type == html.TextToken && !among(after, unread):
			out.WriteString(html.EscapeString(strings.ReplaceAll(token.Data, "\u00a0", " ")))
			inLine = inLine || strings.TrimSpace(token.Data) != ""
		case token.Type == html.TextToken, token.Type == html.CommentToken, token.Type == html.DoctypeToken, among(token.Data, unread):
		case maxTags > 0 && keep(token.Data):
			token.Attr = slices.DeleteFunc(token.Attr, func(a html.Attribute) bool { return !matters(token.Data, a, after) })
			out.WriteString(token.String())
			maxTags, inLine = maxTags-1, inLine && !breaks
		case maxTags > 0 && breaks && inLine:
			out.WriteString("<br>")
			maxTags, inLine = maxTags-1, false
		case breaks || among(token.Data, "td th"):
			out.WriteString(" ")
		}
	}
	return out.String(), title
}

func matters(tag string, a html.Attribute, parent string) bool {
	switch a.Key {
	case "href":
		return tag == "a" || tag == "base"
	case "src":
		return tag == "img" && !strings.HasPrefix(a.Val, "data:")
	case "alt":
		return tag == "img"
	case "class": // It names the language.
		return tag == "pre" || tag == "code" && parent == "pre"
	case "role":
		return among(tag, "div section table")
	case "colspan", "rowspan":
		span, _ := strconv.Atoi(a.Val) // Too many give the most.
		return among(tag, "td th") && span > 0 && span <= maxSpan
	}
	return tag == "ol" && a.Key == "start" && len(a.Val) < 7
}

// bound makes links absolute, and undoes what would make the text many times as long as its source.
func bound(root *html.Node, size int, address *url.URL) {
	linkRoom := 10*size + 10_000
	var walk func(n *html.Node, indents int)
	walk = func(n *html.Node, indents int) {
		switch name := dom.NodeName(n); {
		case among(name, "blockquote ul ol"):
			if indents++; indents > maxIndents {
				n.Data = "div"
			}
		case name == "table" && cellsOf(n) > maxCells:
			n.Attr = []html.Attribute{{Key: "role", Val: "presentation"}}
		}
		for i, a := range n.Attr {
			if a.Key != "href" && a.Key != "src" {
				continue
			}
			if n.Attr[i].Val = ""; linkRoom > 0 {
				n.Attr[i].Val = absolute(a.Val, address)
				linkRoom -= len(a.Val) + len(n.Attr[i].Val)
			}
		}
		if words := n.FirstChild; n.Data == "a" && words != nil && words == n.LastChild && words.Data == dom.GetAttributeOr(n, "href", "") {
			n.Attr = nil
		}
		for child := range n.ChildNodes() {
			walk(child, indents)
		}
	}
	walk(root, 0)
}

// absolute is empty for a link that leads nowhere else, or cannot be followed.
func absolute(link string, address *url.URL) string {
	link = strings.TrimSpace(link)
	target, err := address.Parse(link)
	if err != nil || link == "" || link[0] == '#' || !among(target.Scheme, "http https mailto") {
		return ""
	}
	return target.String()
}

// cellsOf counts those of a table whose rows are all filled up to the longest.
func cellsOf(table *html.Node) int {
	rows, widest := 0, 0
	for row := range table.Descendants() {
		if dom.NodeName(row) != "tr" {
			continue
		}
		width := 0
		for cell := range row.ChildNodes() {
			columns, _ := strconv.Atoi(dom.GetAttributeOr(cell, "colspan", "1")) // matters has checked both.
			down, _ := strconv.Atoi(dom.GetAttributeOr(cell, "rowspan", "1"))
			width += columns * down
		}
		rows, widest = rows+1, max(widest, width)
	}
	return rows * widest
}
