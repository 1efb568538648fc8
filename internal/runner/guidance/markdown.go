package guidance

import (
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"earshot/internal/lazy"
)

// maxMentions is how many of a text's @words are tried as files.
const maxMentions = 200

var (
	mentionForm = lazy.Regexp(`(?:^|[\s\p{Z}(\[*"'：（、，。])_*@((?:\\ |[^\s\p{Z}\x00\\\]），。、])+)`)
	commentForm = lazy.Regexp(`(?s)<!--.*?-->`)
)

// A mention is what follows an @ that begins a word.
type mention string

func mentionsIn(markdown string) (all []mention) {
	if !strings.Contains(markdown, "@") {
		return nil
	}
	for _, match := range mentionForm().FindAllStringSubmatch(commentForm().ReplaceAllString(prose(markdown), " "), -1) {
		if m := mention(match[1]); len(all) <= maxMentions && !slices.Contains(all, m) {
			all = append(all, m)
		}
	}
	return all
}

// trimmed leaves out a #section, and the punctuation of the sentence around it.
func (m mention) trimmed() string {
	name, _, _ := strings.Cut(string(m), "#")
	return strings.TrimRight(name, `.,;:!?)*_"'`)
}

// names returns what it may name, the most literal first.
func (m mention) names() []string {
	return slices.Compact([]string{strings.ReplaceAll(string(m), `\ `, " "), strings.ReplaceAll(m.trimmed(), `\ `, " ")})
}

// prose returns a text with a zero in place of each byte of its code spans and blocks.
func prose(markdown string) string {
	source := []byte(markdown)
	var code []text.Segment
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		switch node := node.(type) {
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			code = append(code, node.Lines().Sliced(0, node.Lines().Len())...)
		case *ast.Text:
			if node.Parent().Kind() == ast.KindCodeSpan {
				code = append(code, node.Segment)
			}
		}
		return ast.WalkContinue, nil
	})
	for _, part := range code {
		clear(source[part.Start:part.Stop])
		// What follows a block still begins a line.
		if strings.HasSuffix(markdown[part.Start:part.Stop], "\n") {
			source[part.Stop-1] = '\n'
		}
	}
	return string(source)
}
