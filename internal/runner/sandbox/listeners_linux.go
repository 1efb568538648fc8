package sandbox

import (
	"bufio"
	"iter"
	"os"
	"strconv"
	"strings"
)

// netTable yields the rows of a table under /proc/net, and none if it is missing.
func netTable(name string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		file, err := os.Open("/proc/net/" + name)
		if err != nil {
			return
		}
		defer file.Close()
		lines := bufio.NewScanner(file)
		lines.Scan() // the heading
		for lines.Scan() && yield(strings.Fields(lines.Text())) {
		}
	}
}

// tcpListeners returns the inodes of listening TCP sockets, by port.
func tcpListeners() map[uint16][]string {
	const address, state, inode, listening = 1, 3, 9, "0A"
	inodes := map[uint16][]string{}
	for _, table := range []string{"tcp", "tcp6"} {
		for row := range netTable(table) {
			if len(row) <= inode || row[state] != listening {
				break // listeners come first
			}
			_, digits, _ := strings.Cut(row[address], ":")
			port, _ := strconv.ParseUint(digits, 16, 16) // the kernel wrote it
			inodes[uint16(port)] = append(inodes[uint16(port)], row[inode])
		}
	}
	return inodes
}

// unixListeners returns the inodes of listening unix sockets, by name.
func unixListeners() map[string][]string {
	const flags, inode, name, listening = 3, 6, 7, "00010000"
	inodes := map[string][]string{}
	for row := range netTable("unix") {
		if len(row) > name && row[flags] == listening {
			path := strings.Join(row[name:], " ")
			inodes[path] = append(inodes[path], row[inode])
		}
	}
	return inodes
}

// boundSockets returns the paths of the unix sockets that listen on this machine.
func boundSockets() (paths []string) {
	for name := range unixListeners() {
		if strings.HasPrefix(name, "/") {
			paths = append(paths, name)
		}
	}
	return paths
}
