package guidance

import (
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/link"
)

// maxText is the most bytes in a skill or a command, and again in what it imports.
const maxText = 64 << 10

var (
	// "$100" and "$1.50" are money, so all digits are taken, to be refused.
	placeholderForm = lazy.Regexp(`\$ARGUMENTS\[(\d{1,2})\]|\$ARGUMENTS\b|\$(\d+(?:[.,]\d+)*)`)
	argumentForm    = lazy.Regexp(`"([^"]*)"(?:\s|$)|'([^']*)'(?:\s|$)|(\S+)`)
	shellForm       = lazy.Regexp("(?m)(^|\\s)!`[^`\n]+`|^\\s*```!")
)

// Load returns its text, with its imports and all that a Worker must know to follow it.
// Arguments are nil for a skill that the Worker has chosen itself.
func (e Entry) Load(arguments *string) (link.Guide, error) {
	t, folder := e.tree, path.Dir(e.file)
	f, text, err := t.read(e.file)
	if err != nil {
		return link.Guide{}, fmt.Errorf("%s can no longer be read", t.Path(e.file))
	}
	loaded := link.Guide{Path: t.Path(e.file), Changed: f.changed && !e.InHome()}
	_, text = splitFront(t.redact(text))
	// A Worker can read the rest of a skill, but may not have a command's file.
	if text = strings.TrimSpace(text); len(text) > maxText && e.isSkill {
		text = cut(text, maxText, loaded.Path)
	} else if len(text) > maxText {
		return loaded, fmt.Errorf("%s is over %d KiB, the most in a command; move parts to other files", loaded.Path, maxText>>10)
	}
	g := gathering{Tree: t, seen: []string{loaded.Path}, room: maxText}
	notes, _ := g.addImports(text, 0, folder, t.Start)
	if shellForm().MatchString(text) {
		notes += "\n[Nothing has run the commands marked with ! above. Run them first with `shell`, and use their output in their place.]"
	}
	if e.isSkill {
		// A tilde means nothing within quotes.
		text = strings.ReplaceAll(text, "${CLAUDE_SKILL_DIR}", strings.Replace(t.Path(folder), "~/", "$HOME/", 1))
		notes += "\n[This skill's files are in " + t.Path(folder) + "/, and the paths that it gives for them start there.]"
	}
	if arguments != nil {
		text = fill(text, *arguments)
	}
	loaded.Text = text + "\n" + notes
	for _, imported := range g.guides {
		if loaded.Changed = loaded.Changed || imported.Changed && !e.InHome(); imported.Text != "" {
			loaded.Text += "\n\n[" + imported.Path + ", which it imports:]\n" + imported.Text
		}
	}
	loaded.Text = strings.TrimSpace(loaded.Text)
	return loaded, nil
}

// InHome reports whether it is a skill from the user's home folder.
func (e Entry) InHome() bool { return e.tree.copyAt != "" }

// Install copies a skill from the user's home folder to the same place in a Worker's,
// and says what it left out. One of the repository is in the clone already.
func (e Entry) Install(home *os.Root) (notice string, err error) {
	if !e.InHome() {
		return "", nil
	}
	c := Copy{From: e.tree, To: home, Files: 10_000, Bytes: 200 << 20}
	err = c.Add(".", e.tree.copyAt)
	return c.Notice(), err
}

// fill puts arguments in place of $ARGUMENTS, $ARGUMENTS[0] and $1. What it puts in is not read again.
func fill(text, arguments string) string {
	var words []string
	for _, match := range argumentForm().FindAllStringSubmatch(arguments, -1) {
		words = append(words, match[1]+match[2]+match[3])
	}
	places, outside := placeholderForm().FindAllStringSubmatchIndex(text, -1), prose(text)
	first, used := 1, map[string]bool{}
	for _, at := range places {
		used[text[at[0]:at[1]]] = true
		if outside[at[0]:at[1]] == "$0" {
			first = 0 // it is written for agents that count from zero
		}
	}
	var filled strings.Builder
	done := 0
	for _, at := range places {
		value := arguments
		if at[2] >= 0 {
			n, _ := strconv.Atoi(text[at[2]:at[3]])
			value = wordAt(words, n)
		} else if at[4] >= 0 {
			n, _ := strconv.Atoi(text[at[4]:at[5]])
			// With no argument for it, it may be awk's, or a price.
			meant := outside[at[0]] != 0 && (n == first || used["$"+strconv.Itoa(n-1)])
			if at[5]-at[4] > 1 || n < first || n-first >= len(words) && !meant {
				continue
			}
			value = wordAt(words, n-first)
		}
		filled.WriteString(text[done:at[0]] + value)
		if done = at[1]; filled.Len() > 2*maxText {
			return filled.String() + text[done:] // the rest keep their names, and the Worker has the line as it was typed
		}
	}
	return filled.String() + text[done:]
}

func wordAt(words []string, n int) string {
	if n >= len(words) {
		return ""
	}
	return words[n]
}
