package toolchain

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"earshot/internal/runner/broker"
)

// mktempScript gives Apple's mktemp a template. With none it ignores TMPDIR, and turns to a folder that jobs cannot write.
const mktempScript = `#!/bin/sh
flags= prefix=tmp
while getopts :dqut: flag; do
	case $flag in
	[dqu]) flags="$flags -$flag" ;;
	t) prefix=$OPTARG ;;
	*) exec /usr/bin/mktemp "$@" ;;
	esac
done
[ "$OPTIND" -gt $# ] || exec /usr/bin/mktemp "$@"
exec /usr/bin/mktemp $flags "${TMPDIR%/}/$prefix.XXXXXXXX"
`

// ForMacOS returns a job's finished environment with what tools need on macOS. If it
// also returns an error, only the stand-in for mktemp is missing.
func ForMacOS(private string, environ []string) ([]string, error) {
	env := byName(environ)
	changed := map[string]string{
		// The user's own xcrun cache names the programs that Apple's shims run, so no job may write that one.
		"xcrun_db":  filepath.Join(private, "tmp", "xcrun_db"),
		"TMPPREFIX": filepath.Join(private, "tmp", "zsh"), "CLANG_MODULE_CACHE_PATH": filepath.Join(private, "cache", "clang"),
		// Java reaches 127.0.0.1 through an IPv6 socket, which Seatbelt does not count as localhost.
		"JAVA_TOOL_OPTIONS": strings.TrimSpace(env["JAVA_TOOL_OPTIONS"] + " " + property("java.net.preferIPv4Stack", "true")),
		// Go 1.27 and later can then go by SSL_CERT_FILE, whatever version a program's go.mod names.
		"GODEBUG": strings.TrimSuffix("x509sslcertoverrideplatform=1,"+env["GODEBUG"], ","),
		"PATH":    filepath.Join(private, cacheFolders["HOME"], ".earshot-bin") + string(filepath.ListSeparator) + env["PATH"],
	}
	if proxy, _ := url.Parse(env["HTTPS_PROXY"]); proxy != nil && proxy.User != nil {
		changed["GOPROXY"], changed["GOSUMDB"] = withoutTLS(proxy, env["GOPROXY"], env["GOSUMDB"])
	}
	environ = append(environ, pairs(changed)...)
	root, err := os.OpenRoot(private)
	if err != nil {
		return environ, err
	}
	defer root.Close()
	if home := (&jobFolder{root, cacheFolders["HOME"]}); !home.has(".earshot-bin/mktemp") {
		err = home.write(".earshot-bin/mktemp", mktempScript, 0o700)
	}
	return environ, err
}

// withoutTLS leads the go command to the broker by plain HTTP, and leaves TLS to that. An
// older Go on macOS has the system check every certificate, and so never trusts the broker's.
func withoutTLS(proxy *url.URL, goproxy, sumdb string) (string, string) {
	plain := func(place string) string {
		if place == "" || place == "direct" || place == "off" {
			return place
		} else if !strings.Contains(place, "://") {
			place = "https://" + place
		}
		return broker.DownloadURL(proxy, place)
	}
	var proxies string
	for rest := goproxy; rest != ""; {
		end := strings.IndexAny(rest+",", ",|")
		next := min(end+1, len(rest))
		proxies, rest = proxies+plain(strings.TrimSpace(rest[:end]))+rest[end:next], rest[next:]
	}
	// Go asks a mirror for the checksums unless it is given their URL, and a mirror may be all that can be reached.
	switch fields := strings.Fields(sumdb); {
	case len(fields) == 2:
		sumdb = fields[0] + " " + plain(fields[1])
	case len(fields) == 1 && sumdb != "off" && strings.Contains(goproxy, "proxy.golang.org"):
		name, _, _ := strings.Cut(sumdb, "+")
		sumdb = cmp.Or(map[string]string{"sum.golang.google.cn": "sum.golang.org"}[sumdb], sumdb) + " " + plain(name)
	}
	return proxies, sumdb
}
