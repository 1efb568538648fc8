//go:build !linux

package cli

import "os"

// peekPipe has no way here to look into a pipe without emptying it.
func peekPipe(*os.File, []byte) []byte { return nil }
