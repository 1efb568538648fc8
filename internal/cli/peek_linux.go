package cli

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// pipeWait, in milliseconds, is short because a pipe that was only inherited may never have data.
const pipeWait = 300

// peekPipe returns what is waiting in a pipe, and leaves it there.
func peekPipe(pipe *os.File, into []byte) []byte {
	from := int(pipe.Fd())
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(from), Events: unix.POLLIN}}, pipeWait); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer reader.Close()
	_, _ = unix.Tee(from, int(writer.Fd()), len(into), unix.SPLICE_F_NONBLOCK) // on failure there is nothing to read
	writer.Close()
	n, _ := reader.Read(into)
	return into[:n]
}
