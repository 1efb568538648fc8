package mail

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// maxReferences bounds the IDs that are looked up, and that a reply repeats.
const maxReferences = 20

// event describes a mail. With errDNS, the event is unproven for now.
func (c *Channel) event(ctx context.Context, raw []byte) (channel.Event, error) {
	raw = withoutEnvelope(raw)
	l, err := readLetter(bytes.NewReader(raw))
	if err != nil {
		return unreadable(raw, err), nil
	}
	if len(raw) > maxSize {
		l.flaw = fmt.Errorf("it is over %d MiB", maxSize>>20)
	}
	event := channel.Event{Source: Source, Author: l.sender(), Trust: channel.Unproven, Text: newWords(l.text)}
	whole := l.whole()
	if whole != event.Text {
		event.Body = []byte(whole)
	}
	event.Summary = channel.Line(c.hub, l.summary(event.Text), record.MaxSummary)
	event.Text = cmp.Or(event.Text, l.subject())

	var signed signedFields
	var doubt error
	switch event.Kind, event.Why = c.automatic(l); {
	case event.Kind != record.KindMessage:
		event.Gate = record.StoreOnly
		if failure := l.deliveryFailure(); event.Kind == KindBounce && failure != "" {
			event.Summary = record.Line("Mail to "+failure, record.MaxSummary)
		}
	case event.Author == "" || !c.hub.Trusts(Source, event.Author):
		// A signature would change nothing, so a stranger makes us look up no names.
		event.Gate, event.Why = record.Wake, "mail from someone who is not listed"
	default:
		event.Gate, event.Why = record.Wake, "signed mail"
		if signed, doubt = c.verifySender(ctx, raw, l); doubt != nil {
			event.Why = "mail from a listed address, but " + doubt.Error()
			event.Summary = record.Line("Unproven ("+doubt.Error()+"): "+event.Summary, record.MaxSummary)
		}
	}

	event.Key = l.key(signed, whole)
	ancestors, id := l.ancestors(), l.id(event.Key)
	if signed == nil {
		event.Thread = chainThread(outsideKey, append(ancestors, l.enclosed[:min(len(l.enclosed), 1)]...), id)
	} else {
		// Anyone can fill a mailbox, so the files of other mail are only named, in its body.
		event.Trust, event.Files = channel.ByAuthor, l.files
		event.Thread = chainThread(func(id string) string { return personKey(event.Author, id) }, ancestors, id)
		event.ReplyTo = replyAddress{1, event.Author, l.subject(), append(ancestors, id)}.String()
	}
	event.Thread.Private = true
	event.Thread.Title = cmp.Or(l.subject(), "Mail with no subject")
	if errors.Is(doubt, errDNS) {
		return event, doubt
	}
	return event, nil
}

func unreadable(raw []byte, cause error) channel.Event {
	return channel.Event{
		Source: Source, Kind: KindUnreadable, Key: "unreadable:" + digest(string(raw)), Trust: channel.Unproven,
		Thread:  channel.Thread{Key: Source + ":unreadable", Title: "Unreadable mail", Private: true},
		Summary: record.Line("A mail could not be read: "+cause.Error(), record.MaxSummary),
		Body:    []byte(record.Storable(record.Head(string(raw), maxPartText))),
		Gate:    record.StoreOnly, Why: "unreadable mail",
	}
}

func (l *letter) summary(words string) string {
	var names []string
	for _, a := range l.attachments {
		names = append(names, a.name)
	}
	summary := cmp.Or(l.subject(), "No subject")
	if names != nil {
		summary += " [" + record.Line(strings.Join(names, ", "), 60) + "]"
	}
	if words != "" {
		summary += ": " + words
	}
	return summary
}

// key goes by content, since anyone can send any Message-ID first. Of a proven
// mail only what is signed counts, so that an altered copy is still a duplicate.
func (l *letter) key(signed signedFields, whole string) string {
	facts := []string{l.sender(), l.subject(), whole}
	for _, name := range []string{"Message-Id", "Date"} {
		if signed == nil || signed.covers(name) {
			facts = append(facts, l.header.Get(name))
		}
	}
	sum := digest(strings.Join(strings.Fields(strings.Join(facts, "\x00")), " "))
	if signed == nil {
		return "unproven:" + sum
	}
	return "proven:" + sum
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:16])
}

// id is the mail's Message-ID, or a stand-in made from its key.
func (l *letter) id(key string) string {
	return append(messageIDs(l.header.Get("Message-Id")), digest(key)+"@earshot.invalid")[0]
}

// ancestors lists the mails that this one follows: the first, then the latest.
func (l *letter) ancestors() []string {
	ids := messageIDs(l.header.Get("References"))
	if parent := messageIDs(l.header.Get("In-Reply-To")); parent != nil && !slices.Contains(ids, parent[0]) {
		ids = append(ids, parent[0])
	}
	if len(ids) > maxReferences {
		ids = slices.Delete(ids, 1, len(ids)-maxReferences+1)
	}
	return slices.Clip(ids)
}

// A Message-ID is whatever a sender says, so Thread keys come in two spaces.
// A proven person's mail finds only that person's keys. Unproven mail has the
// outside keys alone, so it can neither join a Thread nor lie in wait for one.
func personKey(person, id string) string { return Source + ":from:" + person + ":" + id }
func outsideKey(id string) string        { return Source + ":outside:" + id }

// chainThread is the Thread of a mail and its ancestors, among the keys that key makes.
func chainThread(key func(id string) string, ancestors []string, id string) channel.Thread {
	thread := channel.Thread{Key: key(append(ancestors, id)[0]), Claims: []string{key(id)}}
	for _, ancestor := range slices.Backward(ancestors) {
		thread.Prefer = append(thread.Prefer, key(ancestor))
	}
	return thread
}
