package secret

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxEnvFile is the most bytes in a .env file.
const MaxEnvFile = 1 << 20

// A Variable is one assignment in a .env file.
type Variable struct {
	Name, Value string
	Line        int
	// Unexpanded is true if a shell would have replaced a $NAME in the value.
	Unexpanded bool
}

// ParseEnv reads a .env file, in the order of its lines. A name that is set
// twice has its last value. Unlike most readers of the format it expands
// nothing, since a $ in a password must survive. The error names each line that
// could not be read; the variables of the other lines are returned with it.
func ParseEnv(data []byte) ([]Variable, error) {
	if len(data) > MaxEnvFile {
		return nil, fmt.Errorf("the file is over %d MiB, too large for a .env file", MaxEnvFile>>20)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil || strings.Contains(text, "\x00") {
		return nil, errors.New("the file is not text; save it as UTF-8")
	}
	r := envReader{lines: strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")}
	var variables []Variable
	var problems []error
	position := map[string]int{}
	for r.line < len(r.lines) {
		v, err := r.variable()
		if i, seen := position[v.Name]; err != nil {
			problems = append(problems, fmt.Errorf("line %d: %w", v.Line, err))
		} else if seen {
			variables[i] = v
		} else if v.Name != "" {
			position[v.Name] = len(variables)
			variables = append(variables, v)
		}
	}
	const maxProblems = 10
	return variables, errors.Join(problems[:min(len(problems), maxProblems)]...)
}

// NamesOnly returns a .env file with the names of data and no values. Comments
// and unreadable lines are left out, because old keys linger in them.
func NamesOnly(data []byte) []byte {
	out := []byte("# Earshot shows only the names in this file.\n")
	variables, _ := ParseEnv(data)
	for _, v := range variables {
		// The last line of pasted base64 reads as a name with no value.
		if strings.Trim(v.Value, "=") != "" || v.Name == strings.ToUpper(v.Name) {
			out = append(out, v.Name+"=\n"...)
		}
	}
	return out
}

type envReader struct {
	lines []string
	line  int // how many have been read
}

func (r *envReader) next() string {
	r.line++
	return r.lines[r.line-1]
}

// variable reads one assignment. Its name is empty for a line without one.
func (r *envReader) variable() (Variable, error) {
	// Files that were joined with cat have byte order marks inside.
	line := strings.TrimLeft(r.next(), " \t\u00a0\ufeff")
	v := Variable{Line: r.line}
	if line == "" || line[0] == '#' {
		return v, nil
	}
	if rest, ok := strings.CutPrefix(line, "export"); ok && strings.TrimLeft(rest, " \t") != rest {
		line = strings.TrimSpace(rest)
	}
	name, value, ok := strings.Cut(line, "=")
	if key, rest, colon := strings.Cut(line, ": "); colon && len(key) < len(name) {
		name, value, ok = key, rest, true
	}
	name = strings.TrimSpace(name)
	if !ok || CheckName(name) != nil {
		return v, errors.New("expected NAME=value; put quotes around a value of several lines, or # before a comment")
	}
	var err error
	v.Name = name
	trimmed := strings.TrimLeft(value, " \t\u00a0")
	switch {
	case trimmed != "" && strings.ContainsRune("\"'`", rune(trimmed[0])):
		v.Value, err = r.quoted(trimmed[0], trimmed[1:])
	case strings.HasPrefix(trimmed, "“") || strings.HasPrefix(trimmed, "‘"):
		err = errors.New("the value starts with a curly quote; use straight quotes")
	case strings.HasPrefix(trimmed, "-----BEGIN "):
		v.Value, err = r.pastedBlock(trimmed)
	default:
		v.Value = withoutComment(value)
	}
	v.Unexpanded = !strings.HasPrefix(trimmed, "'") && hasExpansion(v.Value)
	return v, err
}

// withoutComment cuts at a # that follows a space. Any other is part of the value.
func withoutComment(value string) string {
	for _, start := range []string{" #", "\t#"} {
		value, _, _ = strings.Cut(value, start)
	}
	return strings.TrimSpace(value)
}

func hasExpansion(value string) bool {
	return slices.ContainsFunc(strings.Split(value, "$")[1:], func(rest string) bool {
		return rest != "" && (rest[0] == '{' || rest[0] == '(' || rest[0] >= 'A' && rest[0] <= 'Z')
	})
}

// quoted reads up to the closing quote, which may be on a later line.
func (r *envReader) quoted(quote byte, line string) (string, error) {
	const escapes, meanings = `nrt"\$`, "\n\r\t\"\\$"
	var value strings.Builder
	for {
		for i := 0; i < len(line); i++ {
			switch {
			case quote == '"' && line[i] == '\\' && i+1 < len(line) && strings.IndexByte(escapes, line[i+1]) >= 0:
				i++
				value.WriteByte(meanings[strings.IndexByte(escapes, line[i])])
			case quote == '\'' && strings.HasPrefix(line[i:], `'\''`):
				i += 3
				value.WriteByte('\'')
			case line[i] != quote:
				value.WriteByte(line[i])
			case withoutComment(" "+line[i+1:]) != "":
				return "", fmt.Errorf("text follows the closing %c on line %d; "+
					"put the other kind of quotes around a value that holds one", quote, r.line)
			default:
				return value.String(), nil
			}
		}
		if r.line == len(r.lines) {
			return "", fmt.Errorf("the opening %c is never closed", quote)
		}
		value.WriteByte('\n')
		line = r.next()
	}
}

// pastedBlock reads a key or certificate that was pasted without quotes.
func (r *envReader) pastedBlock(first string) (string, error) {
	lines := []string{strings.TrimSpace(first)}
	for !strings.Contains(lines[len(lines)-1], "-----END ") {
		if r.line == len(r.lines) {
			return "", errors.New("the BEGIN line has no END line")
		}
		lines = append(lines, strings.TrimSpace(r.next()))
	}
	return withoutComment(strings.Join(lines, "\n")), nil
}
