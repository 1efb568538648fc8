package broker

import (
	"net/http"
	"slices"
	"strings"

	"earshot/internal/redact"
)

// scrub hides known values and whatever looks like a key.
func (b *Broker) scrub(text string) string {
	text, _ = b.options.Secrets.Scrubber().String(text)
	return text
}

// An answerScrubber hides known values only: patterns would damage packages and
// the data of a service.
type answerScrubber struct {
	*redact.Scrubber
	source *redact.Scrubber
	// lowered has the values in lower case, since a header's name loses its case.
	lowered []string
}

func (b *Broker) answerScrubber() *answerScrubber {
	source := b.options.Secrets.Scrubber()
	if last := b.lastScrubber.Load(); last != nil && last.source == source {
		return last
	}
	s := &answerScrubber{Scrubber: source.KnownOnly(), source: source}
	for _, secret := range b.options.Secrets.Secrets() {
		if len(secret.Value) >= redact.MinLength {
			s.lowered = append(s.lowered, strings.ToLower(secret.Value))
		}
	}
	b.lastScrubber.Store(s)
	return s
}

// copyHeader leaves out what could log the client in, or lead it around the broker.
func (s *answerScrubber) copyHeader(to, from http.Header, prefix string) {
	for name, values := range from {
		switch name {
		case "Set-Cookie", "Set-Cookie2", "Alt-Svc", "Accept-Ranges", RefusalHeader:
			continue
		}
		lower := strings.ToLower(name)
		if slices.ContainsFunc(s.lowered, func(value string) bool { return strings.Contains(lower, value) }) {
			continue
		}
		for i, value := range values {
			if len(value) >= redact.MinLength {
				values[i], _ = s.String(value)
			}
		}
		to[prefix+name] = values
	}
}
