package sandbox

import (
	"fmt"
	"strings"
)

const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.logger"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (subpath "/dev/fd"))
(allow file-ioctl (regex #"^/dev/ttys"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local tcp "localhost:*"))
(allow network-outbound (remote tcp "localhost:*"))
`

// seatbeltProfile renders p for sandbox-exec, where the last matching rule wins.
func seatbeltProfile(p *Plan) string {
	var b strings.Builder
	b.WriteString(seatbeltBase)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	for _, path := range p.View.paths() {
		var rule string
		switch p.View.Rules[path] {
		case writable:
			rule = `(allow file-read* file-write* network-bind network-inbound network-outbound (subpath "%[1]s"))`
		case readable:
			rule = `(allow file-read* (subpath "%[1]s")) (deny file-write* (subpath "%[1]s"))`
		case hidden:
			rule = `(deny file-read-data file-write* network-outbound (subpath "%[1]s"))`
		}
		fmt.Fprintf(&b, rule+"\n", quote(path))
	}
	for _, dir := range p.View.pinned() {
		fmt.Fprintf(&b, "(deny file-write-unlink (literal \"%s\"))\n", quote(dir))
	}
	for _, path := range p.View.Sockets {
		fmt.Fprintf(&b, "(allow network-outbound (literal \"%s\"))\n", quote(path))
	}
	for _, port := range p.Closed {
		fmt.Fprintf(&b, "(deny network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	return b.String()
}
