package supervise

import (
	"time"

	"earshot/internal/runner/disk"
)

// ForgetReleased frees the IDs of the jobs that were released before a time.
func (s *Spool) ForgetReleased(before time.Time) error {
	return disk.RemoveOlder(s.tombstone(""), before)
}
