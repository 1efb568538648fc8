package supervise

import (
	"bytes"
	"io"

	"earshot/internal/lazy"
)

// javaNotice opens the line in which each JVM repeats the options that Earshot gave it.
const javaNotice = "Picked up JAVA_TOOL_OPTIONS: -Duser.home="

var javaNoticeLine = lazy.Regexp(javaNotice + `.*\n`)

// withoutNoise drops those lines. It holds nothing back, so one that comes in pieces stays.
type withoutNoise struct{ io.Reader }

func (w withoutNoise) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if bytes.Contains(p[:n], []byte(javaNotice)) {
		n = copy(p, javaNoticeLine().ReplaceAll(p[:n], nil))
	}
	return n, err
}
