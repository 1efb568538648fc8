package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"earshot/internal/lazy"
)

// An Editor changes the text of a configuration, and leaves all else as it was written, comments too.
// It comes from [Schema.Edit], which reports its failures.
type Editor struct {
	text, newline string
	// meant is what the text must say, whatever its layout.
	meant map[string]any
	// failed describes the changes that could not be made.
	failed []string
}

func newEditor(text []byte) (*Editor, error) {
	e := &Editor{text: string(text), newline: "\n", meant: map[string]any{}}
	if bytes.Contains(text, []byte("\r\n")) {
		e.newline = "\r\n"
	}
	return e, toml.Unmarshal(text, &e.meant)
}

// Set gives a key a string. The table, such as {"people", "sam"}, is added if need be.
func (e *Editor) Set(table []string, key, value string) {
	keys := e.table(table)
	if keys[key] == value {
		return
	}
	keys[key] = value
	e.write(table, key, quote(value))
	e.verify(table, key)
}

// Add appends to a list the items that it lacks, whatever their case. The list and its table are added if need be.
func (e *Editor) Add(table []string, key string, items ...string) {
	for _, item := range items {
		keys := e.table(table)
		list, _ := keys[key].([]any)
		if slices.ContainsFunc(list, func(has any) bool { return strings.EqualFold(fmt.Sprint(has), item) }) {
			continue
		}
		keys[key] = append(list, item)
		if found, ok := e.find(append(slices.Clone(table), key)); ok {
			e.extend(found, quote(item))
		} else {
			e.write(table, key, "["+quote(item)+"]")
		}
		e.verify(table, key)
	}
}

func (e *Editor) table(path []string) map[string]any {
	table := e.meant
	for _, name := range path {
		inner, ok := table[name].(map[string]any)
		if !ok {
			inner = map[string]any{}
			table[name] = inner
		}
		table = inner
	}
	return table
}

// verify makes sure that the text says what is meant, and nothing else.
func (e *Editor) verify(table []string, key string) {
	var said map[string]any
	if err := toml.Unmarshal([]byte(e.text), &said); err != nil || !reflect.DeepEqual(said, e.meant) {
		value, _ := json.Marshal(e.table(table)[key])
		e.failed = append(e.failed, fmt.Sprintf("%s = %s under [%s]", dotted(key), value, dotted(table...)))
	}
}

// An entry is a table's header, or a key with its value.
type entry struct {
	path []string
	// under counts the parts of path that come from the header above it.
	under int
	// kind is that of the header or the value.
	kind       unstable.Kind
	start, end int
	// open is just past the bracket of a list or an inline table, and last is a list's last item.
	open int
	last unstable.Range
}

func (e *Editor) entries() (all []entry) {
	var parser unstable.Parser
	parser.Reset([]byte(e.text))
	var visit func(node *unstable.Node, parent []string) []string
	visit = func(node *unstable.Node, parent []string) []string {
		it := entry{path: slices.Clone(parent), under: len(parent), kind: node.Kind}
		for parts := node.Key(); parts.Next(); {
			it.path, it.end = append(it.path, string(parts.Node().Data)), endOf(parts.Node().Raw)
		}
		if node.Kind != unstable.KeyValue {
			all = append(all, it)
			return it.path
		}
		value := node.Value()
		it.start = len(e.text) - len(strings.TrimLeft(e.text[it.end:], " \t="))
		it.kind, it.open, it.end = value.Kind, it.start+1, endOf(node.Raw)
		for items := value.Children(); items.Next(); {
			if it.last = items.Node().Raw; value.Kind == unstable.InlineTable {
				visit(items.Node(), it.path)
			}
		}
		all = append(all, it)
		return parent
	}
	for table := []string(nil); parser.NextExpression(); {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			visit(node, table)
		} else {
			table = visit(node, nil)
		}
	}
	return all
}

func endOf(r unstable.Range) int { return int(r.Offset + r.Length) }

func (e *Editor) find(path []string) (entry, bool) {
	for _, it := range e.entries() {
		if slices.Equal(it.path, path) {
			return it, true
		}
	}
	return entry{}, false
}

// write puts a key where its table's other keys are, in whichever way those are written.
func (e *Editor) write(table []string, key, value string) {
	path := append(slices.Clone(table), key)
	if found, ok := e.find(path); ok {
		e.text = e.text[:found.start] + value + e.text[found.end:]
		return
	}
	for depth := len(table); depth > 0; depth-- {
		if outer, ok := e.find(table[:depth]); ok && outer.kind == unstable.InlineTable {
			if pair := dotted(path[depth:]...) + " = " + value; outer.last.Length == 0 {
				e.insert(outer.open, " "+pair+" ")
			} else {
				e.insert(endOf(outer.last), ", "+pair)
			}
			return
		}
	}
	if e.text != "" && !strings.HasSuffix(e.text, "\n") {
		e.text += e.newline
	}
	for _, it := range slices.Backward(e.entries()) {
		if it.kind == unstable.Table && slices.Equal(it.path, table) {
			e.insert(e.nextLine(it.end), dotted(key)+" = "+value+e.newline)
			return
		}
		header := it.kind == unstable.Table || it.kind == unstable.ArrayTable
		if !header && it.under <= len(table) && len(it.path) > len(table) && slices.Equal(it.path[:len(table)], table) {
			e.insert(e.nextLine(it.end), e.indent(it.start)+dotted(path[it.under:]...)+" = "+value+e.newline)
			return
		}
	}
	if e.text != "" && !strings.HasSuffix(e.text, e.newline+e.newline) {
		e.text += e.newline
	}
	e.text += "[" + dotted(table...) + "]" + e.newline + dotted(key) + " = " + value + e.newline
}

// extend adds an item at a list's end, on a line of its own if the last one has that.
func (e *Editor) extend(list entry, item string) {
	start, end := int(list.last.Offset), endOf(list.last)
	switch {
	case list.last.Length == 0:
		e.insert(list.open, item)
	case e.nextLine(list.open) > start || e.nextLine(end) >= list.end:
		e.insert(end, ", "+item)
	case strings.HasPrefix(strings.TrimLeft(e.text[end:], " \t"), ","):
		e.insert(e.nextLine(end), e.indent(start)+item+","+e.newline)
	default:
		e.insert(e.nextLine(end), e.indent(start)+item+e.newline)
		e.insert(end, ",")
	}
}

func (e *Editor) insert(at int, text string) { e.text = e.text[:at] + text + e.text[at:] }

// nextLine returns the start of the line after the one that holds a position.
func (e *Editor) nextLine(at int) int {
	_, rest, _ := strings.Cut(e.text[at:], "\n")
	return len(e.text) - len(rest)
}

// indent returns the space that begins the line which holds a position.
func (e *Editor) indent(at int) string {
	line := e.text[strings.LastIndex(e.text[:at], "\n")+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

var bareKey = lazy.Regexp(`^[A-Za-z0-9_-]+$`)

func dotted(parts ...string) string {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if !bareKey().MatchString(part) {
			parts[i] = quote(part)
		}
	}
	return strings.Join(parts, ".")
}

// quote writes a string as JSON does, whose escapes are all TOML's too.
func quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // No string fails.
	return strings.TrimSuffix(quoted.String(), "\n")
}
