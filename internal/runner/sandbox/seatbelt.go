package sandbox

import (
	"fmt"
	"strings"
)

// macSystemPaths are what every job on macOS may read.
var macSystemPaths = []string{
	"/usr", "/bin", "/sbin", "/etc", "/System/Library", "/System/iOSSupport", "/System/Volumes/Preboot/Cryptexes",
	"/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Library/Preferences/Logging",
	"/opt/homebrew", "/opt/local", "/nix/store", "/var/db/timezone", "/var/db/dyld", "/var/select",
	// Apple's git, make and cc are shims. They look for the Xcode that is selected, load its frameworks, and check its licence.
	"/Applications/Xcode.app", "/var/db/xcode_select_link/..", "/var/select/developer_dir/..",
	"/Library/Preferences/com.apple.dt.Xcode.plist",
}

// seatbeltBase names no service that acts for its caller outside the sandbox. That rules out the keychain, the
// preferences, Launch Services, the resolver, and trustd, which fetches any URL that a certificate names.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork file-map-executable sysctl-read ipc-posix-sem pseudo-tty)
` +
	// The default does not cover process-info, which hands out a process's environment even where kern.procargs is denied.
	`(deny process-info*)
(allow signal process-info* mach-priv-task-port (target same-sandbox))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.PowerManagement.control")
  (global-name "com.apple.system.logger") (global-name "com.apple.logd"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
` +
	// Java and V8 ask about the processor with what counts as a write. OpenMP and Python share memory by name.
	`(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))
(allow ipc-posix-shm* (ipc-posix-name-regex #"^/__KMP_REGISTERED_LIB_") (ipc-posix-name-regex #"^/psm_"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/autofs_nowait"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/dtracehelper") (subpath "/dev/fd"))
` +
	// Only a terminal that was made in the sandbox has the extension, so the user's others stay closed.
	`(allow file-read* file-write* file-ioctl (literal "/dev/ptmx"))
(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+$"))
` +
	// Many servers bind every address, and Gradle a UDP port. No datagram leaves, as a local resolver would be a way out.
	`(allow system-socket (socket-domain AF_UNIX) (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow network-bind (local ip "*:*"))
(allow network-inbound (local ip "localhost:*"))
(allow network-outbound (remote tcp "localhost:*"))
`

// seatbeltEnd comes after the paths. The ioctl is TIOCSTI, a name for which older systems refuse the whole
// profile. The two fcntl commands change a file that is open only for reading.
const seatbeltEnd = `(allow file-read-metadata file-test-existence)
(deny file-ioctl (ioctl-command 2147578994))
(deny system-fcntl (fcntl-command 80 110))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny mach-lookup (xpc-service-name-prefix ""))
`

// seatbeltPath decides on reading, then on writing and sockets.
//
// The last rule that matches wins only among those that name the same operation: a denial of file-read-data
// outranks any later file-read*. So the rules for every path name the same ones, whatever its access.
const seatbeltPath = `(%[2]s file-read* (subpath %[1]s))
(%[3]s file-write* (subpath %[1]s))
(%[3]s network-bind network-inbound (local unix-socket (subpath %[1]s)))
(%[3]s network-outbound (remote unix-socket (subpath %[1]s)))
`

const dnsPort = 53

// seatbeltProfile renders p for sandbox-exec.
func seatbeltProfile(p *Plan) string {
	var b strings.Builder
	b.WriteString(seatbeltBase)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	quoted := func(path string) string { return `"` + escape(path) + `"` }
	verdict := map[bool]string{true: "allow", false: "deny"}
	pinned := p.View.pinned()
	for _, path := range p.View.paths() {
		a := p.View.Rules[path]
		fmt.Fprintf(&b, seatbeltPath, quoted(path), verdict[a >= readable], verdict[a == writable])
		if a == writable {
			pinned = append(pinned, path) // a subpath includes the folder itself, which a job could swap for a link
		}
	}
	for _, dir := range pinned {
		fmt.Fprintf(&b, "(deny file-write-unlink (literal %s))\n", quoted(dir))
	}
	for _, path := range p.View.Sockets {
		fmt.Fprintf(&b, "(allow network-outbound (remote unix-socket (literal %s)))\n", quoted(path))
	}
	for _, port := range append([]int{dnsPort}, p.Closed...) {
		fmt.Fprintf(&b, "(deny network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	return b.String() + seatbeltEnd
}
