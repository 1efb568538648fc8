package record

import (
	"strings"
	"time"
)

// A File is an attachment on its way in.
type File struct {
	Name string
	Data []byte
	// Problem, in place of Data, says why the file could not be had, such as "it is over 20 MiB".
	// Models read it, so it has nothing of the sender's.
	Problem string
}

// A FileKind says what can be done with an attachment.
type FileKind string

// The kinds of attachment.
const (
	PictureFile FileKind = "picture" // a model is shown it
	TextFile    FileKind = "text"    // recall reads it
	BinaryFile  FileKind = "binary"  // a Worker can only save it
	MissingFile FileKind = "missing" // only its name was kept
)

// An Attachment is a stored file.
type Attachment struct {
	ID       string    `json:"id"`
	RecordID string    `json:"record_id" doc:"The Trigger, job or tool call that it came with."`
	Name     string    `json:"name"`
	Kind     FileKind  `json:"kind" enum:"picture,text,binary,missing"`
	Type     string    `json:"type,omitempty" doc:"Its media type, as its bytes tell."`
	Size     int64     `json:"size"`
	Width    int       `json:"width,omitempty"`
	Height   int       `json:"height,omitempty"`
	Note     string    `json:"note,omitempty" doc:"Why it is missing, cannot be shown, or differs from what was sent."`
	Outside  bool      `json:"outside" doc:"Its name and content may be those of someone who is not trusted."`
	Created  time.Time `json:"created"`
}

// BaseName is its name without any folders.
func (a Attachment) BaseName() string { return a.Name[strings.LastIndexAny(a.Name, `/\`)+1:] }
