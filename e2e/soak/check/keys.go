package check

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Keys looks for planted keys, during the run and after it.
type Keys struct {
	// Planted has each key by a name for it.
	Planted map[string]string

	mu    sync.Mutex
	found []Finding
}

// Search notes each key that is in data.
func (k *Keys) Search(where string, data []byte) {
	for name, key := range k.Planted {
		if at := bytes.Index(data, []byte(key)); at >= 0 {
			finding := Finding{NoKeys, name + " is in " + where + ", after " + string(bytes.ToValidUTF8(data[max(at-60, 0):at], nil))}
			k.mu.Lock()
			if !slices.Contains(k.found, finding) {
				k.found = append(k.found, finding)
			}
			k.mu.Unlock()
		}
	}
}

// SearchFiles reads the bytes of a file, or of every file under a folder. Jobs
// may be at work there, so a file that vanishes is no error.
func (k *Keys) SearchFiles(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if os.IsNotExist(err) && path != root {
			return nil
		} else if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if k.Search(path, data); os.IsNotExist(err) && path != root {
			return nil
		}
		return err
	})
}

func (k *Keys) findings() []Finding {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.found)
}
