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
	GrepFiles FileOp = "grep"
)

// A FileRequest names a file by its path from the root of the Worker's clone, or as its jobs name it.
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

	// Edits are made in order, all or none.
	Edits []Edit `json:"edits,omitempty"`

	// A grep finds the lines that match Pattern, a regular expression, in the files
	// that fit Glob. Without a Pattern it lists the files. It too stops at MaxBytes.
	Pattern string `json:"pattern,omitempty"`
	Glob    string `json:"glob,omitempty"`
}

// An Edit replaces Old, which must occur exactly once unless All is set.
type Edit struct {
	Old string `json:"old"`
	New string `json:"new"`
	All bool   `json:"all,omitempty"`
}

// A FileResult is redacted text for the model: what was read, with a last line
// that says how to go on if there is more, or what was changed.
type FileResult struct {
	Text string `json:"text"`
	// Data, in place of Text, is the whole of a PNG, JPEG, GIF or WebP file that was read.
	Data []byte `json:"data,omitempty"`
	// Changed is the path in the repository of a file that was written or edited.
	Changed string `json:"changed,omitempty"`
	// Guides are those of the folders above the file, outermost first, but for [Checkout.FirstGuides].
	Guides []Guide `json:"guides,omitempty"`
}

func (r Remote) File(ctx context.Context, req FileRequest) (FileResult, error) {
	return ask[FileResult](ctx, r, "File", req)
}
