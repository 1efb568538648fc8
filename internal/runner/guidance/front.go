package guidance

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"earshot/internal/lazy"
)

var (
	frontForm = lazy.Regexp(`(?s)^\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|$)`)
	keyForm   = lazy.Regexp(`(?m)^["']?([\w-]+)["']?[ \t]*:`)
)

// front is a file's front matter, each value on one line.
type front map[string]string

// splitFront reads each key by itself. Much front matter is not valid YAML as a
// whole, and other agents take it all the same.
func splitFront(text string) (_ front, body string) {
	found := frontForm().FindStringSubmatch(text)
	if found == nil {
		return nil, text
	}
	values, block := front{}, dedent(found[1])
	for _, at := range slices.Backward(keyForm().FindAllStringSubmatchIndex(block, -1)) {
		key := strings.ReplaceAll(strings.ToLower(block[at[2]:at[3]]), "_", "-")
		values[key], block = cmp.Or(values[key], valueOf(block[at[1]:])), block[:at[0]]
	}
	if len(values) == 0 && strings.TrimSpace(block) != "" {
		return nil, text // prose between two rules
	}
	return values, text[len(found[0]):]
}

// dedent takes the first line's indent off all lines.
func dedent(block string) string {
	indent := block[:len(block)-len(strings.TrimLeft(block, " \t"))]
	return strings.ReplaceAll("\n"+block, "\n"+indent, "\n")
}

// valueOf takes a value with no quotes as it stands, colons and "#12" too.
func valueOf(written string) string {
	lines := slices.DeleteFunc(strings.Split(written, "\n"), func(line string) bool { return strings.HasPrefix(line, "#") })
	value := strings.TrimSpace(strings.Join(lines, "\n"))
	if value == "" || !strings.ContainsAny(value[:1], `"'|>`) {
		value, _, _ = strings.Cut(" "+value, " # ")
		return oneLine(value)
	}
	var parsed struct{ Value string }
	if yaml.Unmarshal([]byte("value: "+value+"\n"), &parsed) == nil {
		return oneLine(parsed.Value)
	}
	if quote := value[:1]; strings.HasSuffix(value, quote) {
		return oneLine(strings.Trim(value, quote))
	}
	return oneLine(strings.TrimLeft(value, "|>+-"))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// says reports whether a key has one of YAML's words for a truth value.
func (f front) says(key string, truth bool) bool {
	words := map[bool]string{true: "true yes on 1", false: "false no off 0"}[truth]
	return slices.Contains(strings.Fields(words), strings.ToLower(f[key]))
}
