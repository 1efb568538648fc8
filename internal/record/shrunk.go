package record

import (
	"fmt"
	"time"
)

// ShrunkNote is the one line that goes before the digest of a body or of output, once nothing else is left of it.
func ShrunkNote(size int64, when time.Time) string {
	return fmt.Sprintf("[Only a digest is left of these %d bytes. The rest was dropped on %s, by keep_bodies.]",
		size, when.UTC().Format(time.DateOnly))
}
