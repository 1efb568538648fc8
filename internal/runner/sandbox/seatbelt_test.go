package sandbox

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// seatbeltAllows decides as Seatbelt is known to: the last matching rule for the very operation,
// else the last for its wildcard. Of the filters it knows only paths, and a rule with no filter.
func seatbeltAllows(t *testing.T, profile, operation, path string) bool {
	rules := regexp.MustCompile(`(?m)^\((allow|deny) ([a-z* -]+)(.*)$`).FindAllStringSubmatch(strings.ReplaceAll(profile, "\n  ", " "), -1)
	filters := regexp.MustCompile(`\((subpath|literal) ("(?:\\.|[^"\\])*")\)`)
	matches := func(filter []string) bool {
		name, err := strconv.Unquote(filter[2])
		must(t, err)
		return path == name || filter[1] == "subpath" && strings.HasPrefix(path, name+"/")
	}
	for _, name := range []string{operation, operation[:strings.LastIndex(operation, "-")] + "*"} {
		for _, rule := range slices.Backward(rules) {
			if slices.Contains(strings.Fields(rule[2]), name) &&
				(rule[3] == ")" || slices.ContainsFunc(filters.FindAllStringSubmatch(rule[3], -1), matches)) {
				return rule[1] == "allow"
			}
		}
	}
	return false
}

func TestSeatbeltLetsTheDeepestRuleDecide(t *testing.T) {
	const project, data = `/Users/a/my "app\`, `/Users/a/my "app\/data`
	profile := seatbeltProfile(&Plan{View: &view{Sockets: []string{data + "/db.sock"}, Rules: map[string]access{
		"/usr": readable, "/usr/project": hidden, "/usr/project/.venv": readable,
		project: writable, project + "/.git": readable, project + "/sub/.env": hidden, data: hidden, data + "/owner": writable,
	}}})
	for path, want := range map[string]string{
		"/usr/bin/git": "r", "/usr/project/key": "", "/usr/project/.venv/bin/python": "r", "/Users/a/Library/Keychains/login.keychain-db": "",
		project + "/a.go": "rwus", project + "/.git/config": "r", project + "/sub/.env": "", data + "/vault": "", data + "/db.sock": "s",
		data + "/owner/home/file": "rwus", data + "/owner": "rws", project + "/sub": "rws", project: "rws",
		"/dev/ptmx": "rwu", "/dev/null": "rw", "/dev/ttys001": "", "/private/var/run/mDNSResponder": "",
	} {
		var got string
		for i, operation := range []string{"file-read-data", "file-write-data", "file-write-unlink", "network-outbound"} {
			if seatbeltAllows(t, profile, operation, path) {
				got += "rwus"[i : i+1]
			}
		}
		if got != want || !seatbeltAllows(t, profile, "file-read-metadata", path) {
			t.Errorf("%s allows %q, want %q and its metadata", path, got, want)
		}
	}
}

func TestSeatbeltOpensWhatToolsNeedAndNoWayOut(t *testing.T) {
	profile := seatbeltProfile(&Plan{Closed: []int{7777}, View: &view{}})
	if strings.Count(profile, "(") != strings.Count(profile, ")") {
		t.Errorf("the brackets do not pair in\n%s", profile)
	}
	rest := profile
	for _, part := range []string{
		"(deny default)", "(deny process-info*)", "process-info* mach-priv-task-port (target same-sandbox)",
		`"com.apple.bsd.dirhelper"`, `"kern.grade_cputype"`, `file-ioctl (literal "/dev/ptmx")`, `"com.apple.sandbox.pty"`,
		`(allow network-outbound (remote tcp "localhost:*"))`, `(deny network-outbound (remote tcp "localhost:53"))`,
		`(deny network-outbound (remote tcp "localhost:7777"))`, "(ioctl-command " + strconv.Itoa(0x80017472), "(deny system-fcntl", "kern.procargs",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%s is missing or too early in\n%s", part, profile)
		}
	}
	if found := regexp.MustCompile(`(?i)trustd|security|ocspd|launchservices|cfprefs|preference|dns|remote (ip|udp)`).FindString(profile); found != "" {
		t.Errorf("the profile names %s", found)
	}
}

func TestMacSystemPathsLeadToTheSelectedXcode(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	const xcode, licence, keychain = "/Applications/Xcode-beta.app/Contents", "/Library/Preferences/com.apple.dt.Xcode.plist", "/Library/Keychains"
	for _, dir := range []string{"/work", "/var/db", xcode + "/Developer", licence, keychain} {
		must(t, os.MkdirAll(root+dir, 0o700))
	}
	must(t, os.Symlink(root+xcode+"/Developer", root+"/var/db/xcode_select_link"))
	policy := Policy{Dir: root + "/work"}
	for _, path := range macSystemPaths {
		policy.Readable = append(policy.Readable, root+path)
	}
	v, err := policy.view("/", nil)
	must(t, err)
	for path, want := range map[string]access{xcode + "/SharedFrameworks": readable, licence: readable, keychain: hidden, "/var/db": hidden} {
		if got := v.access(root + path); got != want {
			t.Errorf("%s has access %d, want %d", path, got, want)
		}
	}
}
