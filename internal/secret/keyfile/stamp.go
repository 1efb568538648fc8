package keyfile

import (
	"io/fs"
	"time"
)

// clockTick is how coarse a file system's clock may be. What changed this lately
// can change again and keep its time.
const clockTick = 20 * time.Millisecond

// A Stamp tells whether a file has changed. The zero one is the same as no other.
type Stamp struct {
	size, changed int64
	stable        bool
}

// StampOf takes nil for a file that is missing.
func StampOf(info fs.FileInfo) Stamp {
	if info == nil {
		return Stamp{stable: true}
	}
	// Unlike the time of its content, this one also moves when a file is renamed.
	changed := changeTime(info)
	return Stamp{info.Size(), changed.UnixNano(), time.Since(changed).Abs() > clockTick}
}

// Same reports whether a later stamp shows the file as it was.
func (s Stamp) Same(later Stamp) bool {
	return s.stable && s.size == later.size && s.changed == later.changed
}
