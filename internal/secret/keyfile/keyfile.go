package keyfile

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"earshot/internal/redact"
	"earshot/internal/secret"
)

const (
	// MaxSize is how much of a file is read for its values.
	MaxSize = 1 << 20
	// SniffSize is enough to tell a binary file, such as most of a build's output.
	SniffSize = 8000
	// maxValues bounds what one file adds to a scrubber.
	maxValues = 200
	// Stub is what a job reads in place of a file that is hidden.
	Stub = "# Earshot hides this file, because it holds secrets.\n"
)

// A File is what was found in one file.
type File struct {
	// Values are the secrets in it. Some may be too short for a scrubber.
	Values []redact.Secret
	// Known is set if it holds a key that the scrubber was given.
	Known bool
	kind  kind
}

// Read looks for secrets in the data of the file at a slash-separated path.
func Read(name string, data []byte, scrubber *redact.Scrubber) File {
	text := Decode(data)
	f := File{kind: kindOf(name)}
	if IsBinary(text) {
		scrubber = scrubber.KnownOnly()
	} else {
		f.Values = valuesIn(name, f.kind, text[:min(len(text), MaxSize)])
	}
	_, findings := scrubber.String(text)
	f.Known = slices.ContainsFunc(findings, func(found redact.Finding) bool { return found.Known && found.Certain })
	if slices.ContainsFunc(findings, func(found redact.Finding) bool { return !found.Known && found.Certain }) {
		f.Values = append(f.Values, certainValues(text)...)
	}
	f.Values = distinct(f.Values)
	return f
}

// Values returns the secrets in a file, as [Read] finds them with no value known.
func Values(name string, data []byte) []redact.Secret { return Read(name, data, redact.New()).Values }

// Holds reports whether the file holds secrets.
func (f File) Holds() bool { return f.kind == certain || f.Known || len(f.Values) > 0 }

// ScriptHolds reports whether a person's own script holds secrets. There a password
// counts by its pattern alone, and a random value under any name.
func ScriptHolds(name string, data []byte, scrubber *redact.Scrubber) bool {
	text := Decode(data)
	return Read(name, data, scrubber).Holds() || len(byPattern(text, func(string) bool { return true })) > 0 ||
		slices.ContainsFunc(settingsIn(name, text), func(s redact.Secret) bool {
			return !strings.ContainsAny(s.Value, "$`/ ") && redact.Random(s.Value) && len(secret.SecretsIn(s.Name, s.Value)) > 0
		})
}

// Outline returns all that may be shown of a file that is hidden.
func Outline(name string, data []byte) string {
	if isEnv(name) {
		return string(secret.NamesOnly(data))
	}
	return Stub
}

// Without returns a file's text with its secrets taken out. It leaves no marker,
// since a program may copy the text.
func Without(name string, data []byte, scrubber *redact.Scrubber) string {
	text := string(data)
	if IsGitFile(name) {
		text = loginForm().ReplaceAllString(text, "$1")
	}
	for _, value := range Values(name, data) {
		text = strings.ReplaceAll(text, value.Value, "")
	}
	text, _ = scrubber.String(text)
	return redact.Unmark(text, "")
}

// Load reads up to limit bytes of a regular file, and never waits for a FIFO.
func Load(path string, limit int64) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(err, errors.New("not a regular file"))
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// Decode gives the text of a file, following its byte order mark if it has one.
func Decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // bad bytes are replaced, not refused
	return string(text)
}

// IsBinary reports whether a file that begins so is no text.
func IsBinary(text string) bool { return strings.Contains(text[:min(len(text), SniffSize)], "\x00") }

func distinct(values []redact.Secret) []redact.Secret {
	seen := map[string]bool{}
	values = slices.DeleteFunc(values, func(s redact.Secret) bool {
		repeat := seen[s.Value] || s.Value == "" || len(s.Value) > secret.MaxValue
		seen[s.Value] = true
		return repeat
	})
	return values[:min(len(values), maxValues)]
}
