// Package disk writes small files so that they survive a crash.
package disk

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Save replaces the file at path with value as JSON. A crash leaves the old
// record or the new one, never a mixture. One path has one writer at a time.
func Save(path string, value any) error { return SaveOver(path, path+".new", value) }

// SaveOver is [Save] by way of the given draft file, which it renames to path. A
// draft that was filled beforehand makes this work on a full disk.
func SaveOver(path, draft string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Truncate(int64(len(data))), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// Replace leaves the old content or the new, whenever the machine stops. Unlike
// [Save], it allows several writers, and the new content is sure only after [SyncDir].
func Replace(path string, content []byte, mode os.FileMode) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// Load reads a record that [Save] wrote.
func Load(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// SyncDir makes the names in a folder durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// CheckID refuses an ID that is not safe as a file name and in a git ref.
func CheckID(id string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if id == "" || len(id) > 100 || id[0] == '-' || strings.Trim(id, allowed) != "" {
		return fmt.Errorf(`%.120q is not an ID: it must be 1 to 100 letters, digits, "_" and "-"`, id)
	}
	return nil
}
