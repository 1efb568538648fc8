package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Tombstones is a folder with one empty file for each ID that must not be used again.
type Tombstones string

// Has reports whether an ID was buried.
func (t Tombstones) Has(id string) bool {
	_, err := os.Lstat(filepath.Join(string(t), id))
	return err == nil
}

// Bury makes an ID's tombstone out of one of its files, if that exists: moving a
// file needs no room, so it works on a full disk.
func (t Tombstones) Bury(id, file string) error {
	stone := filepath.Join(string(t), id)
	if err := os.Rename(file, stone); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.WriteFile(stone, nil, 0o600), SyncDir(string(t)))
}

// Forget frees the IDs that were buried before a time.
func (t Tombstones) Forget(before time.Time) error {
	dir, err := os.Open(string(t))
	if err != nil {
		return err
	}
	defer dir.Close()
	for {
		entries, err := dir.ReadDir(1000)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && info.ModTime().Before(before) {
				if err := os.RemoveAll(filepath.Join(string(t), entry.Name())); err != nil {
					return err
				}
			}
		}
	}
}
