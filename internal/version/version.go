// Package version says which Earshot this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker for a release build.
var release string

// String returns the release's name, or else what the Go toolchain recorded.
func String() string {
	recorded := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(release, recorded, "(devel)")
}
