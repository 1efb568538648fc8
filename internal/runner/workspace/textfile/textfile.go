// Package textfile is a file as a model sees it, and the way back from there to its bytes.
//
// Start at [Open]. A model sees UTF-8 with plain line feeds and no secrets. Its
// changes are made to that text, and whatever they leave alone keeps its bytes.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"earshot/internal/link"
	"earshot/internal/redact"
	"earshot/internal/secret/keyfile"
)

const byteOrderMark = "\uFEFF"

// Errors read on from a file's name.
var (
	ErrTooMuch = fmt.Errorf("would be over %d MiB, too large for the file tools; make it with a command", link.MaxFileSize>>20)
	errBinary  = errors.New("is binary, or text in an encoding that has no byte order mark, which the file tools do not change; " +
		"use the shell, or remove the file first")
	errBrokenWide = errors.New("is UTF-16 with bytes that are no characters, which a change would lose; " +
		"use the shell, or mend it with iconv -c")
)

// A File is the content of a file.
type File struct {
	// Findings tell of the secrets in it.
	Findings []redact.Finding

	data     []byte
	scrubber *redact.Scrubber
	// text is data as UTF-8, without a byte order mark. Bytes that are not UTF-8 stay as they are.
	text    string
	secrets []redact.Span
}

// Open takes a file's bytes. The whole is scrubbed, since any part may begin in the middle of a key.
func Open(data []byte, scrubber *redact.Scrubber) *File {
	return (&File{data: data, scrubber: scrubber}).with(keyfile.Decode(data))
}

// with returns the same file with another text.
func (f *File) with(text string) *File {
	next := &File{data: f.data, scrubber: f.scrubber, text: text}
	next.secrets, next.Findings = f.scrubber.Spans(text)
	return next
}

// Shown returns the text that a model sees.
func (f *File) Shown() string { return f.view(f.secrets).shown }

// WithoutSecrets returns the text with a line feed in place of each secret.
func (f *File) WithoutSecrets() string {
	var text strings.Builder
	done := 0
	for _, secret := range f.secrets {
		text.WriteString(f.text[done:secret.Start] + "\n")
		done = secret.End
	}
	return text.String() + f.text[done:]
}

// encoding is known by a byte order mark alone. It is nil for UTF-8, and for whatever has no mark.
func (f *File) encoding() encoding.Encoding {
	switch {
	case bytes.HasPrefix(f.data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(f.data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

func (f *File) hasMark() bool {
	return f.encoding() != nil || bytes.HasPrefix(f.data, []byte(byteOrderMark))
}

// Legacy reports whether the file is in an encoding that cannot be known.
func (f *File) Legacy() bool { return !f.hasMark() && !utf8.ValidString(f.text) }

func (f *File) encode(text string) ([]byte, error) {
	switch wide := f.encoding(); {
	case wide != nil && !utf8.ValidString(text):
		return nil, errors.New("is UTF-16, and cannot take single bytes; write the characters themselves")
	case wide != nil && text == "":
		return f.data[:2], nil
	case wide != nil:
		return wide.NewEncoder().Bytes([]byte(text))
	case f.hasMark():
		return []byte(byteOrderMark + text), nil
	}
	return []byte(text), nil
}

// checkChangeable refuses a file whose bytes could not be kept.
func (f *File) checkChangeable() error {
	if keyfile.IsBinary(f.text) {
		return errBinary
	}
	if data, err := f.encode(f.text); err != nil || !bytes.Equal(data, f.data) {
		return errBrokenWide
	}
	return nil
}

// Write returns the file's bytes once it shows content.
func (f *File) Write(content string) ([]byte, error) {
	if err := f.checkChangeable(); err != nil {
		return nil, err
	}
	if f.hasMark() {
		content = strings.TrimPrefix(content, byteOrderMark)
	}
	v := f.view(f.secrets)
	_, content, err := v.uncut("", content)
	if err != nil {
		return nil, unchanged(err)
	}
	next, err := f.replace(v, []int{0}, len(v.shown), content)
	if err != nil {
		return nil, unchanged(err)
	}
	return f.encode(next.text)
}

func unchanged(why error) error {
	if errors.Is(why, ErrTooMuch) {
		return ErrTooMuch
	}
	return fmt.Errorf("was not changed: %w", why)
}
