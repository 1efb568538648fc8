package link

import "context"

// MaxFileSize is the most bytes in a file that is read, written or searched, a picture included.
const MaxFileSize = 8 << 20

// A FileOp is what to do with a file.
type FileOp string

// The file operations.
const (
	ReadFile  FileOp = "read"
	WriteFile FileOp = "write"
	EditFile  FileOp = "edit"
)

// A FileRequest names a file by its path from the root of the Worker's clone.
type FileRequest struct {
	Fence
	Op   FileOp `json:"op"`
	Path string `json:"path"`

	// A read returns up to Lines lines from line Offset (the first is 1) and
	// stops at MaxBytes. Zero means the default. A folder reads as its listing.
	Offset   int `json:"offset,omitempty"`
	Lines    int `json:"lines,omitempty"`
	MaxBytes int `json:"max_bytes,omitempty"`

	// Content is the whole of a written file, as text: the file keeps its encoding and its line ends.
	Content string `json:"content,omitempty"`
	// Data, in place of Content, is written as it is.
	Data []byte `json:"data,omitempty"`

	// An edit replaces Old, which must occur exactly once unless All is set.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	All bool   `json:"all,omitempty"`
}

// A FileResult is redacted text for the model: what was read, with a last line
// that says how to go on if there is more, or what was changed.
type FileResult struct {
	Text string `json:"text"`
	// Data, in place of Text, is the whole of a PNG, JPEG, GIF or WebP file that was read.
	Data []byte `json:"data,omitempty"`
}

func (r Remote) File(ctx context.Context, req FileRequest) (FileResult, error) {
	return ask[FileResult](ctx, r, "File", req)
}
