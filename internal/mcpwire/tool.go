package mcpwire

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// The values of a result's "resultType". An earlier revision sends none.
const (
	ResultComplete = "complete"
	ResultInput    = "input_required"
	ResultTask     = "task"
)

// A Tool is one entry of "tools/list".
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"inputSchema"`
	Annotations Annotations     `json:"annotations,omitzero"`
	// Execution belongs to the experimental tasks of [LastLegacy].
	Execution struct {
		TaskSupport string `json:"taskSupport"`
	} `json:"execution,omitzero"`
}

// Annotations are a server's own claims about a tool.
type Annotations struct {
	ReadOnly bool `json:"readOnlyHint,omitempty"`
}

// A ToolResult is what a tool answers.
type ToolResult struct {
	ResultType string          `json:"resultType,omitempty"`
	Content    []Content       `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	IsError    bool            `json:"isError,omitempty"`
}

// Content is one block of a result, or the resource within one.
type Content struct {
	Type     string   `json:"type"`
	Text     string   `json:"text"`
	Data     string   `json:"data,omitempty"`
	Blob     string   `json:"blob,omitempty"`
	MIMEType string   `json:"mimeType,omitempty"`
	URI      string   `json:"uri,omitempty"`
	Resource *Content `json:"resource,omitempty"`
}

// Text makes a result of one text block.
func Text(text string) ToolResult {
	return ToolResult{Content: []Content{{Type: "text", Text: text}}}
}

// String renders a result for a reader of text. Binary blocks are only named.
func (r ToolResult) String() string {
	var parts []string
	for _, block := range r.Content {
		parts = append(parts, block.String())
	}
	if r.Structured != nil && !slices.ContainsFunc(r.Content, func(c Content) bool { return c.Type == "text" }) {
		parts = append(parts, string(r.Structured))
	}
	return strings.Join(parts, "\n")
}

func (c Content) String() string {
	switch binary := cmp.Or(c.Data, c.Blob); {
	case c.Resource != nil:
		return c.Resource.String()
	case binary != "":
		size := base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(binary, "=")))
		return fmt.Sprintf("[%s, %d bytes, not shown]", strings.TrimSpace(c.URI+" "+cmp.Or(c.MIMEType, c.Type)), size)
	case c.URI != "":
		return strings.TrimSpace("[" + c.URI + "]\n" + c.Text)
	}
	return c.Text
}

// A Status is where a task stands.
type Status string

// The first two statuses may alternate; the rest are final.
const (
	Working       Status = "working"
	InputRequired Status = "input_required"
	Completed     Status = "completed"
	Failed        Status = "failed"
	Cancelled     Status = "cancelled"
)

// Final reports whether the status can change no more.
func (s Status) Final() bool { return s == Completed || s == Failed || s == Cancelled }

// A Task is a tool call that goes on after its request.
type Task struct {
	ID            string `json:"taskId"`
	Status        Status `json:"status"`
	StatusMessage string `json:"statusMessage,omitempty"`
	Created       string `json:"createdAt"`
	Updated       string `json:"lastUpdatedAt"`
	// TTLMs is nil for a task that is kept for ever.
	TTLMs          *float64 `json:"ttlMs"`
	PollIntervalMs float64  `json:"pollIntervalMs,omitempty"`

	// At most one of these is set, by the status.
	InputRequests map[string]InputRequest `json:"inputRequests,omitempty"`
	Result        *ToolResult             `json:"result,omitempty"`
	Error         *Error                  `json:"error,omitempty"`
}

// Elicit is the one method of an [InputRequest] that Earshot sends or answers.
const Elicit = "elicitation/create"

// An InputRequest is something that a server needs before it can go on.
type InputRequest struct {
	Method string   `json:"method"`
	Params Question `json:"params"`
}

// A Question asks for the fields of a flat JSON Schema.
type Question struct {
	Mode    string          `json:"mode,omitempty"`
	Message string          `json:"message"`
	Schema  json.RawMessage `json:"requestedSchema,omitempty"`
}

// An InputResponse answers a [Question].
type InputResponse struct {
	// Action is "accept", "decline" or "cancel".
	Action  string         `json:"action"`
	Content map[string]any `json:"content,omitzero"`
}
