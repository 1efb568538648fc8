package workspace

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// tmpLink is a short name for a Worker's temporary files. A socket's path has at most
// 107 bytes, of which Chromium takes 45, and the folder's own path is usually too long for that.
func (m *Manager) tmpLink(workerID string) string {
	return filepath.Join(m.Dir, "t", fmt.Sprintf("%.3x", sha256.Sum256([]byte(workerID))))
}

// ShortTmp returns the shortest path that leads to a Worker's temporary files.
func (m *Manager) ShortTmp(workerID string) string {
	link, folder := m.tmpLink(workerID), filepath.Join(m.Dir, "clones", workerID, tmpFolder)
	if os.MkdirAll(filepath.Dir(link), 0o700) == nil {
		_ = os.Symlink(folder, link) // only the first job finds none
	}
	if target, _ := os.Readlink(link); target != folder {
		return folder
	}
	return link
}
