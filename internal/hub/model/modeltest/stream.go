package modeltest

import (
	"fmt"
	"io"
	"net/http"
	"slices"
)

// A stream writes server-sent events.
type stream struct {
	w http.ResponseWriter
	// serial numbers the answer.
	serial int64
}

func (s *stream) write(text string) {
	_, _ = io.WriteString(s.w, text)
	_ = http.NewResponseController(s.w).Flush()
}

func (s *stream) data(value object) { s.write("data: " + canonical(value) + "\n\n") }

// event sends a named event, whose data repeats the name.
func (s *stream) event(name string, value object) {
	value["type"] = name
	s.write(fmt.Sprintf("event: %s\ndata: %s\n\n", name, canonical(value)))
}

// pieces cuts text into a few deltas.
func pieces(text string) []string {
	runes := []rune(text)
	var parts []string
	for part := range slices.Chunk(runes, min(len(runes)/3+1, 1<<16)) {
		parts = append(parts, string(part))
	}
	return parts
}
