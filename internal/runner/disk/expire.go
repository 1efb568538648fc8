package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

// RemoveOlder deletes the files in a folder that last changed before a time.
func RemoveOlder(folder string, before time.Time) error {
	dir, err := os.Open(folder)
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
				if err := os.RemoveAll(filepath.Join(folder, entry.Name())); err != nil {
					return err
				}
			}
		}
	}
}
