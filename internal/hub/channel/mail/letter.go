package mail

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/emersion/go-message"
	_ "github.com/emersion/go-message/charset" // teaches message every charset
	gomail "github.com/emersion/go-message/mail"

	"earshot/internal/htmltext"
	"earshot/internal/lazy"
	"earshot/internal/record"
	"earshot/internal/sniff"
)

const (
	maxHeader = 256 << 10
	maxDepth  = 10
	maxParts  = 200
	// maxPartText is how much is kept of one part's text.
	maxPartText = 1 << 20
)

// A letter is a mail, decoded.
type letter struct {
	header gomail.Header
	// text is what a mail program would show, quotations included.
	text        string
	attachments []attachment
	// files has the bytes of the attachments, and of the pictures within its HTML.
	files sniff.Files
	// enclosed lists the IDs of mails inside this one, as in a bounce.
	enclosed []string
	// flaw says why the rest could not be read.
	flaw  error
	parts int
}

type attachment struct {
	name, mediaType string
	size            int64
	text            string
}

// readLetter fails only if the header is unreadable. Of a broken body, it keeps
// what came before the break.
func readLetter(raw io.Reader) (*letter, error) {
	entity, err := message.ReadWithOptions(raw, &message.ReadOptions{MaxHeaderBytes: maxHeader})
	if entity == nil { // an unknown charset still gives an entity
		return nil, err
	}
	if entity.Header.Len() == 0 {
		return nil, errors.New("it has no header")
	}
	l := &letter{header: gomail.Header{Header: entity.Header}}
	l.text = l.walk(entity, 0)
	return l, nil
}

// withoutEnvelope drops the line that the mbox format puts before the header.
func withoutEnvelope(raw []byte) []byte {
	if bytes.HasPrefix(raw, []byte("From ")) && !bytes.HasPrefix(raw, []byte("From :")) {
		_, raw, _ = bytes.Cut(raw, []byte("\n"))
	}
	return raw
}

// walk returns the text that a part shows, and notes its attachments.
func (l *letter) walk(part *message.Entity, depth int) string {
	mediaType, _, _ := part.Header.ContentType()
	mediaType, _, _ = strings.Cut(strings.ToLower(cmp.Or(mediaType, "text/plain")), ";")
	children := part.MultipartReader()
	if children == nil {
		return l.leaf(part, mediaType, depth)
	}
	var texts []string
	for {
		if l.parts++; depth >= maxDepth || l.parts > maxParts {
			l.flaw = fmt.Errorf("it has more than %d parts or %d levels", maxParts, maxDepth)
			break
		}
		child, err := children.NextPart()
		if child == nil {
			if !errors.Is(err, io.EOF) {
				l.flaw = cmp.Or(l.flaw, err)
			}
			break
		}
		if text := l.walk(child, depth+1); text != "" {
			texts = append(texts, text)
		}
	}
	if mediaType == "multipart/alternative" && len(texts) > 0 {
		return texts[0] // the plainest comes first
	}
	return strings.Join(texts, "\n\n")
}

func (l *letter) leaf(part *message.Entity, mediaType string, depth int) string {
	name := fileName(part.Header)
	disposition, _, _ := part.Header.ContentDisposition()
	data, err := io.ReadAll(part.Body)
	l.flaw = cmp.Or(l.flaw, err)
	isMail, binary := mediaType == "message/rfc822" || mediaType == "text/rfc822-headers", sniff.Binary(data)
	isWords := (mediaType == "text/plain" || mediaType == "text/html") && name == "" && disposition != "attachment" && !binary

	content := data
	if isWords && mediaType == "text/html" {
		content = []byte(l.files.Lift(string(data)))
	}
	rest := max(len(content)-maxPartText, 0)
	var text string
	switch content = content[:len(content)-rest]; {
	case isMail:
		text = l.enclose(data, depth)
		text, rest = record.Head(text, maxPartText), max(len(text)-maxPartText, 0)
	case binary:
	case mediaType == "text/html":
		text = htmltext.Letter(string(content))
	case isText(mediaType, content):
		text = string(content)
	}
	text = strings.TrimSpace(strings.ReplaceAll(record.Storable(text), "\r\n", "\n"))
	if text != "" && rest > 0 {
		text += fmt.Sprintf("\n[%d more bytes are only in the mailbox]", rest)
	}
	if isWords {
		return text
	}
	if file := (record.File{Name: cmp.Or(name, sniff.Name("unnamed", data)), Data: data}); !isMail {
		if err != nil {
			file.Data, file.Problem = nil, "it is cut short or wrongly encoded in the mail"
		}
		l.files = append(l.files, file)
	}
	name = record.Line(cmp.Or(name, "unnamed"), 100)
	l.attachments = append(l.attachments, attachment{name, record.Line(mediaType, 100), int64(len(data)), text})
	return ""
}

// isText includes untyped files without a NUL, which is how logs are often sent.
func isText(mediaType string, content []byte) bool {
	if mediaType == "application/octet-stream" {
		return record.Storable(string(content)) == string(content)
	}
	_, subtype, _ := strings.Cut(mediaType, "/")
	return strings.HasPrefix(mediaType, "text/") ||
		slices.Contains([]string{"json", "xml", "yaml", "x-yaml", "toml", "sql", "x-sh", "x-patch", "delivery-status"}, subtype)
}

// enclose gives a mail inside a mail as text. Its attachments join the outer ones.
func (l *letter) enclose(content []byte, depth int) string {
	if depth >= maxDepth {
		return ""
	}
	entity, _ := message.Read(bytes.NewReader(withoutEnvelope(content)))
	if entity == nil {
		return string(content)
	}
	l.enclosed = append(l.enclosed, messageIDs(entity.Header.Get("Message-Id"))...)
	var out strings.Builder
	for _, name := range []string{"From", "Date", "Subject"} {
		value, _ := entity.Header.Text(name)
		fmt.Fprintf(&out, "%s: %s\n", name, value)
	}
	return out.String() + "\n" + l.walk(entity, depth+1)
}

// whole is everything readable in the mail.
func (l *letter) whole() string {
	var out strings.Builder
	out.WriteString(l.text)
	for _, a := range l.attachments {
		fmt.Fprintf(&out, "\n\n--- Attachment: %s (%s, %d bytes) ---\n%s", a.name, a.mediaType, a.size, a.text)
	}
	if l.flaw != nil {
		fmt.Fprintf(&out, "\n\n[Part of this mail could not be read: %v]", l.flaw)
	}
	return strings.TrimSpace(out.String())
}

func (l *letter) subject() string {
	subject, _ := l.header.Subject() // undecoded, if its charset is unknown
	return record.Line(subject, record.MaxSummary)
}

// sender is the one address in From, in lower case, or "".
func (l *letter) sender() string {
	list, err := l.header.AddressList("From")
	if err != nil || len(list) != 1 || len(list[0].Address) > 254 {
		return ""
	}
	// Unicode's lower case would turn some look-alike letters into ASCII.
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}, list[0].Address)
}

var messageID = lazy.Regexp(`<[!-;=?-~]{1,250}>`)

// messageIDs finds the IDs in a header, without their brackets. Mail programs
// put all sorts of things between them, at which a strict parser would stop.
func messageIDs(value string) []string {
	ids := messageID().FindAllString(value, -1)
	for i, id := range ids {
		ids[i] = id[1 : len(id)-1]
	}
	return ids
}
