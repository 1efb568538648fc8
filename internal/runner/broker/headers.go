package broker

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// boundHeaders lists the headers that an approval covers. A service may give any
// header a meaning, so it leaves out only those known to have none, and the keys
// that the site replaces.
func boundHeaders(header http.Header, s *site) string {
	var bound []string
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if incidental(strings.ToLower(name)) || s != nil && s.replaces(name) {
			continue
		}
		for _, value := range header[name] {
			bound = append(bound, fmt.Sprintf("%s: %q", name, value))
		}
	}
	return strings.Join(bound, ", ")
}

// incidental reports whether a header only describes the client, the answer's
// form or this one try. Clients change those when they send a request again.
func incidental(name string) bool {
	switch name {
	case "accept", "accept-encoding", "accept-language", "content-length", "te", "user-agent", "date", "cache-control", "pragma",
		"idempotency-key", "x-request-id", "traceparent", "tracestate", "baggage", "sentry-trace", "webhook-timestamp", "webhook-signature",
		"npm-session", "sec-websocket-key":
		return true
	}
	return strings.HasPrefix(name, "x-stainless-") || strings.HasPrefix(name, "x-stripe-client-") || strings.HasPrefix(name, "sec-fetch-")
}
