package footprint

import (
	"bufio"
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

type pages struct{ start, end uintptr }

// programPages returns what lets go of the binary's read-only pages. Starting
// maps most of them, and resting needs few; one that is needed again comes back
// from the page cache.
func programPages() (unmap func()) {
	clean := cleanPages()
	return func() {
		for _, p := range clean {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, p.start, p.end-p.start, unix.MADV_DONTNEED)
		}
	}
}

// cleanPages finds the mappings of the binary that have no anonymous page, so
// that nothing in them differs from the file: no relocation, no breakpoint.
func cleanPages() (clean []pages) {
	program, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return nil
	}
	mappings, err := os.Open("/proc/self/smaps")
	if err != nil {
		return nil
	}
	defer mappings.Close()
	var mapping pages
	var readOnly bool
	for lines, name := bufio.NewScanner(mappings), []byte(" "+program); lines.Scan(); {
		if line := lines.Bytes(); bytes.HasSuffix(line, name) {
			var mode string
			_, err := fmt.Sscanf(string(line), "%x-%x %s", &mapping.start, &mapping.end, &mode)
			readOnly = err == nil && mode[1] == '-'
		} else if size, ok := bytes.CutPrefix(line, []byte("Anonymous:")); ok {
			if readOnly && string(bytes.TrimSpace(size)) == "0 kB" {
				clean = append(clean, mapping)
			}
			readOnly = false
		}
	}
	return clean
}
