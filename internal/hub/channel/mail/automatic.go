package mail

import (
	"slices"
	"strings"

	"earshot/internal/record"
)

// Kinds of mail that no person wrote to us.
const (
	KindBounce    record.Kind = "mail_bounce"
	KindAutomatic record.Kind = "mail_automatic"
	// KindUnreadable is mail whose header cannot be parsed, or which could not be fetched.
	KindUnreadable record.Kind = "mail_unreadable"
)

// automatic says why a mail must never be answered, or gives KindMessage. To
// answer a machine is to start a loop.
func (c *Channel) automatic(l *letter) (kind record.Kind, why string) {
	// A value may have a comment or parameters after it.
	keyword := func(name string) string {
		value := strings.ToLower(strings.TrimSpace(l.header.Get(name)))
		return value[:strings.IndexAny(value+" ", " \t(;")]
	}
	has := func(names ...string) bool { return slices.ContainsFunc(names, l.header.Has) }
	local, _, _ := strings.Cut(l.sender(), "@")
	isReport := keyword("Content-Type") == "multipart/report"
	switch {
	case c.isOurs(l.sender()):
		return KindAutomatic, "our own mail"
	case local == "mailer-daemon", isReport && strings.Contains(l.header.Get("Content-Type"), "delivery-status"):
		return KindBounce, "a bounce"
	case isReport, has("Auto-Submitted") && keyword("Auto-Submitted") != "no",
		has("X-Autoreply", "X-Autorespond"), keyword("Precedence") == "auto_reply", keyword("Return-Path") == "<>":
		return KindAutomatic, "automatic mail"
	case has("List-Id", "List-Post", "List-Unsubscribe"), slices.Contains([]string{"bulk", "list", "junk"}, keyword("Precedence")):
		return KindAutomatic, "list mail"
	}
	return record.KindMessage, ""
}

// deliveryFailure says, from a bounce's report, who was not reached and why.
func (l *letter) deliveryFailure() string {
	var facts []string
	for _, a := range l.attachments {
		if a.mediaType != "message/delivery-status" {
			continue
		}
		for line := range strings.Lines(a.text) {
			name, value, _ := strings.Cut(line, ":")
			if slices.Contains([]string{"final-recipient", "action", "diagnostic-code"}, strings.ToLower(name)) {
				facts = append(facts, strings.TrimSpace(value[strings.Index(value, ";")+1:]))
			}
		}
	}
	return strings.Join(facts, " ")
}
