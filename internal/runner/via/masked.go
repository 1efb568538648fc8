package via

import (
	"io"
	"net/http"
	"strings"

	"earshot/internal/redact"
)

// maxRefusal is as much of an error's body as the hub reads.
const maxRefusal = 64 << 10

// Masked hides the secrets of the runner's own headers where a provider's refusal
// quotes them. A broker in another process does not know them.
type Masked struct {
	http.RoundTripper
	Secrets *redact.Set
}

// RoundTrip implements [http.RoundTripper].
func (m Masked) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := m.RoundTripper.RoundTrip(request)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // the status is enough to go on
	text, _ := m.Secrets.Scrubber().KnownOnly().String(string(body))
	response.Body = io.NopCloser(strings.NewReader(text))
	return response, nil
}
