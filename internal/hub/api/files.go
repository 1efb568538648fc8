package api

import "earshot/internal/record"

// Limits on the files of a message. In base64, so many bytes just fit in [MaxEvent].
const (
	MaxFiles     = 20
	MaxFileBytes = 18 << 20
)

// A NewFile is a file that goes with a message.
type NewFile struct {
	Name string `json:"name,omitempty"`
	Data []byte `json:"data" doc:"Its bytes, in base64. They decide what it is taken for, whatever its name."`
}

// NewFiles is the part of a message that has its files.
type NewFiles struct {
	Files []NewFile `json:"files,omitempty" maxItems:"20" doc:"Attachments, about 18 MiB in all. With any, text may be empty."`
}

func (n NewFiles) files() (files []record.File) {
	for _, file := range n.Files {
		files = append(files, record.File{Name: file.Name, Data: file.Data})
	}
	return files
}
