package agent

import (
	"encoding/json"
	"regexp"
	"strings"
	"sync"

	"earshot/internal/hub/agent/written"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// maxDraft bounds what is kept of an answer that is being written.
const maxDraft = 32 << 10

// A Draft is a reply that the Router is writing right now. It is never stored,
// and may yet come to nothing.
type Draft struct {
	Agent, ThreadID, Text string
}

// Drafts holds the replies that are being written in this process. The zero
// value is ready for use.
type Drafts struct {
	mu      sync.Mutex
	writing map[string]*draft
	changed chan struct{}
}

type draft struct {
	viewer          store.Viewer
	threadID        string
	text, arguments []byte
}

// Watch returns the drafts that a viewer may see, and a channel that closes
// when any changes.
func (d *Drafts) Watch(viewer store.Viewer) ([]Draft, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var drafts []Draft
	for agentID, each := range d.writing {
		if text := each.reply(); text != "" && each.threadID != "" && viewer.Sees(string(each.viewer)) {
			drafts = append(drafts, Draft{agentID, each.threadID, record.Storable(text)})
		}
	}
	if d.changed == nil {
		d.changed = make(chan struct{})
	}
	return drafts, d.changed
}

// begin opens an agent's draft, and returns what adds to its text and to the
// arguments of its calls.
func (d *Drafts) begin(a Agent, threadID string) (onText, onArguments func(string)) {
	current := &draft{viewer: a.Viewer, threadID: threadID}
	d.change(func() {
		if d.writing == nil {
			d.writing = map[string]*draft{}
		}
		d.writing[a.ID] = current
	})
	appendTo := func(part *[]byte) func(string) {
		return func(delta string) {
			d.change(func() { *part = append(*part, record.Head(delta, maxDraft-len(*part))...) })
		}
	}
	return appendTo(&current.text), appendTo(&current.arguments)
}

func (d *Drafts) end(a Agent) { d.change(func() { delete(d.writing, a.ID) }) }

func (d *Drafts) change(edit func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	edit()
	if d.changed != nil {
		close(d.changed)
		d.changed = nil
	}
}

// textArgument matches as much of a "text" argument as has arrived whole.
var textArgument = regexp.MustCompile(`"text"\s*:\s*("(?:[^"\\]|\\u[0-9a-fA-F]{4}|\\[^u])*)`)

func (d *draft) reply() string {
	if len(d.arguments) == 0 {
		return written.Draft(string(d.text))
	}
	var parts []string
	for _, match := range textArgument.FindAllSubmatch(d.arguments, -1) {
		var text string
		if json.Unmarshal([]byte(string(match[1])+`"`), &text) == nil {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "\n\n")
}
