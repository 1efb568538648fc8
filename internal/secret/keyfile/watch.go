package keyfile

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"earshot/internal/redact"
)

// A Watch notices when files that hold secrets change, or when one with a telling
// name appears beside them. It is not safe for concurrent use.
type Watch struct {
	files, folders map[string]Stamp
}

// Add watches files and folders, by their absolute paths. Until the next call of
// [Watch.Changed], each counts as changed.
func (w *Watch) Add(files, folders []string) {
	if w.files == nil {
		w.files, w.folders = map[string]Stamp{}, map[string]Stamp{}
	}
	for _, file := range files {
		include(w.files, file)
		include(w.folders, filepath.Dir(file))
	}
	for _, folder := range folders {
		include(w.folders, folder)
	}
}

func include(looks map[string]Stamp, path string) {
	if _, ok := looks[path]; !ok {
		looks[path] = Stamp{}
	}
}

// Paths returns what is watched.
func (w *Watch) Paths() (files, folders []string) {
	return slices.Sorted(maps.Keys(w.files)), slices.Sorted(maps.Keys(w.folders))
}

// Changed returns the files that were made, changed or removed since the last
// call. It costs one stat a path while there are none.
func (w *Watch) Changed() (changed []string) {
	for _, folder := range lookAgain(w.folders) {
		entries, _ := os.ReadDir(folder) // one that is gone has no news
		for _, entry := range entries {
			if path := filepath.Join(folder, entry.Name()); !entry.IsDir() && Named(path) {
				include(w.files, path)
			}
		}
	}
	return lookAgain(w.files)
}

func lookAgain(looks map[string]Stamp) (changed []string) {
	for path, last := range looks {
		info, _ := os.Stat(path) // nil stands for a missing one
		if now := StampOf(info); !last.Same(now) {
			changed, looks[path] = append(changed, path), now
		}
	}
	return changed
}

// Follow has a set learn, before each use, the values in those of the watched
// files that were written after since. It is for a process that must keep up by
// itself, and that uses the set from one goroutine at a time.
func (w *Watch) Follow(set *redact.Set, since time.Time) {
	set.Poll(func() {
		for _, path := range w.Changed() {
			if w.files[path].changed < since.Add(-clockTick).UnixNano() {
				continue
			}
			if data, err := Load(path, MaxSize); err == nil {
				set.Put(path, redact.Knowledge{Secrets: Values(path, data)})
			}
		}
	})
}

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
