package attach

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"earshot/internal/hub/attach/picture"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/sniff"
)

// Limits on the files of one record. Past them, a file's name is kept without its bytes.
const (
	MaxSize  = 20 << 20
	MaxTotal = 40 << 20
	MaxFiles = 20
)

const (
	// maxNamed bounds the files that are named one by one.
	maxNamed = 50
	maxName  = 120
	// maxPixels bounds the time that the pictures of one record take, however well they compress.
	maxPixels = 3 * picture.MaxPixels
)

// TooLarge is the [record.File.Problem] of a file over [MaxSize].
const TooLarge = "it is over the limit of 20 MiB for one file"

// A Bundle is files that are ready for [Add]. The zero Bundle has none.
type Bundle struct {
	files  []prepared
	pixels int
	// Leaks are the secrets that were taken out of them.
	Leaks []redact.Finding
}

type prepared struct {
	record.Attachment
	data   []byte
	stored store.Packed
	views  []picture.View
}

// Names lists the files on one line.
func (b Bundle) Names() string {
	names := make([]string, len(b.files))
	for i, file := range b.files {
		names[i] = file.Name
	}
	return strings.Join(names, ", ")
}

// Prepare redacts files and scales the pictures among them. That is slow, so it
// comes before the write. It refuses nothing: what is wrong with a file goes in its note.
func Prepare(scrubber *redact.Scrubber, files []record.File) (b Bundle) {
	kept, total := 0, 0
	for i, file := range files {
		if i == maxNamed {
			b.keep(scrubber, record.File{Name: fmt.Sprintf("%d more files", len(files)-i), Problem: "there are too many to name"})
			break
		}
		switch {
		case file.Problem != "":
		case len(file.Data) > MaxSize:
			file.Problem = TooLarge
		case kept == MaxFiles:
			file.Problem = fmt.Sprintf("only %d files are kept at once", MaxFiles)
		case total+len(file.Data) > MaxTotal:
			file.Problem = fmt.Sprintf("the files are over the limit of %d MiB together", MaxTotal>>20)
		default:
			kept, total = kept+1, total+len(file.Data)
		}
		b.keep(scrubber, file)
	}
	return b
}

func (b *Bundle) keep(scrubber *redact.Scrubber, file record.File) {
	line := func(text string, limit int) string {
		clean, found := scrubber.String(text)
		b.Leaks = append(b.Leaks, found...)
		return record.Line(record.Storable(clean), limit)
	}
	var p prepared
	if file.Problem != "" {
		p.Kind, p.Note = record.MissingFile, line(file.Problem, record.MaxSummary)
	} else {
		var found []redact.Finding
		p, found = b.examine(scrubber, file.Data)
		b.Leaks = append(b.Leaks, found...)
	}
	p.Name = cmp.Or(line(file.Name, maxName), "unnamed")
	// Other files are compressed already, as a rule.
	if p.stored = (store.Packed{Data: p.data, Packing: store.Plain, Size: int64(len(p.data))}); p.Kind == record.TextFile {
		p.stored = store.Pack(p.data)
	}
	b.files = append(b.files, p)
}

// examine goes by the bytes alone, since a name or a declared type can be wrong.
func (b *Bundle) examine(scrubber *redact.Scrubber, data []byte) (p prepared, found []redact.Finding) {
	p.data = data
	p.Type, _, _ = strings.Cut(http.DetectContentType(data), ";")
	if text := Text(data); isText(p.Type, text) {
		if p.Kind = record.TextFile; !strings.HasPrefix(p.Type, "text/") {
			p.Type = "text/plain"
		}
		p.data = EditText(data, func(text []byte) []byte {
			text, more := scrubber.Bytes(text)
			found = append(found, more...)
			return text
		})
		if len(found) > 0 {
			p.Note = "a secret in it was redacted"
		}
		return p, found
	}
	p.Kind = record.BinaryFile
	if _, found = scrubber.KnownOnly().Bytes(data); len(found) > 0 {
		p.data, p.Note = scrubber.Blank(data), "a key in it was overwritten with stars, which may have damaged it"
		return p, found
	}
	if !picture.Readable(p.Type) {
		return p, nil
	}
	if b.pixels += picture.Pixels(data); b.pixels > maxPixels {
		p.Note = fmt.Sprintf("not shown as a picture: together they are over the limit of %d million pixels", maxPixels/1_000_000)
		return p, nil
	}
	scaled, err := picture.Scale(data)
	if err != nil {
		p.Note = "not shown as a picture: " + err.Error()
		return p, nil
	}
	p.Kind, p.Width, p.Height, p.views = record.PictureFile, scaled.Width, scaled.Height, scaled.Views
	return p, nil
}

// isText takes a text in an old encoding, and one that opens like another format by chance.
func isText(sniffed string, text []byte) bool {
	return !sniff.Binary(text) && bytes.IndexByte(text, 0) < 0 && (strings.HasPrefix(sniffed, "text/") || utf8.Valid(text))
}

// Text returns a text file's bytes as they are or, for UTF-16, as UTF-8.
func Text(data []byte) []byte {
	text, _ := encodingOf(data).NewDecoder().Bytes(data) // It replaces what it cannot read.
	return text
}

// EditText applies a change to a file's bytes and, in UTF-16, to its text too: a log can have parts of both.
func EditText(data []byte, change func([]byte) []byte) []byte {
	// The text comes first, as a marker of an odd length in the bytes moves the rest by half a character.
	if wide := encodingOf(data); wide != encoding.Nop {
		text := Text(data)
		if changed := change(text); !bytes.Equal(changed, text) {
			data, _ = wide.NewEncoder().Bytes(changed) // What was decoded can be encoded again.
		}
	}
	return change(data)
}

func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}
