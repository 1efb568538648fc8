package forge

import (
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"earshot/internal/lazy"
)

// joiner cannot be seen, and is no part of a name.
const joiner = "\u2060"

var (
	// The first group is an address inside a URL, which has to keep working.
	atSign = lazy.Regexp(`(?i)(\bhttps?://[\w.-]+\.[a-z]+/[a-z0-9./@%-]*)|(?:@|&#0*64;?|&#x0*40;?|&commat;)` + joiner + `?`)
	// GitLab drops every carriage return before it looks for a command.
	command = lazy.Regexp(`(?im)^([ \t\r]*)(/\r*[a-z][\w-]*(?:[ \t\r\f\v]|$))`)
)

// Defuse makes Markdown inert without changing how it looks: a mention
// notifies nobody, and a line such as "/merge" commands neither GitLab nor a
// bot. Mentions in code are inert already, and stay as they are for copying.
func Defuse(markdown string) string {
	// Bots read commands from the raw text, so code gets no exemption here.
	markdown = command().ReplaceAllString(markdown, "${1}"+joiner+"${2}")
	signs := atSign().FindAllStringSubmatchIndex(markdown, -1)
	if len(signs) == 0 {
		return markdown
	}
	inCode := codeBytes([]byte(markdown))
	var out strings.Builder
	copied := 0
	for _, sign := range signs {
		start, end, isURL := sign[0], sign[1], sign[2] >= 0
		midWord := start > 0 && alphanumeric(markdown[start-1])
		if !isURL && !midWord && !inCode[start] && !strings.HasSuffix(markdown[:end], joiner) {
			out.WriteString(markdown[copied:end] + joiner)
			copied = end
		}
	}
	return out.String() + markdown[copied:]
}

func alphanumeric(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}

// codeBytes says of each byte whether it is shown as code.
func codeBytes(source []byte) []bool {
	code := make([]bool, len(source))
	mark := func(segment text.Segment) {
		for i := segment.Start; i < segment.Stop; i++ {
			code[i] = true
		}
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, _ bool) (ast.WalkStatus, error) { // the walker never fails
		switch node := node.(type) {
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			for i := range node.Lines().Len() {
				mark(node.Lines().At(i))
			}
		case *ast.Text:
			if node.Parent().Kind() == ast.KindCodeSpan {
				mark(node.Segment)
			}
		}
		return ast.WalkContinue, nil
	})
	return code
}
