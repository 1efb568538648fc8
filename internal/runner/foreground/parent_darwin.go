package foreground

import "syscall"

// dieWithParent does nothing, as macOS has no such signal.
func dieWithParent(*syscall.SysProcAttr) {}
