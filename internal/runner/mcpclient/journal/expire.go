package journal

import (
	"time"

	"earshot/internal/runner/disk"
)

// ForgetReleased frees the IDs of the calls that were released before a time.
func (j *Journal) ForgetReleased(before time.Time) error {
	return disk.RemoveOlder(j.tombstone(""), before)
}
