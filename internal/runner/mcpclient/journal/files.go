package journal

import (
	"earshot/internal/disk"
	"earshot/internal/record"
)

// KeepFiles stores the files of the result, already scrubbed, ahead of [Call.End].
func (c *Call) KeepFiles(files []record.File) error {
	return c.update(func(r *Record) error {
		r.HasFiles = true
		return disk.Save(c.path(".files"), files)
	})
}

// Files returns what [Call.KeepFiles] has stored.
func (c *Call) Files() (files []record.File, err error) {
	err = disk.Load(c.path(".files"), &files)
	return files, err
}
