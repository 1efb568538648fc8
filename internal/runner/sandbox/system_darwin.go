package sandbox

import (
	"os"
	"os/exec"
	"strings"
)

var (
	nativeKinds   = []Kind{Seatbelt}
	systemPaths   = append(developerDir(), macSystemPaths...)
	settingsPaths = []string{"/private/etc", "/usr/local/etc", "/opt/homebrew/etc", "/opt/local/etc"}
	stages        = map[string]func() (int, error){stageProbe: probe}
)

// developerDir returns the Xcode that the user's environment selects, with the frameworks beside its tools.
func developerDir() []string {
	return []string{strings.TrimSuffix(strings.TrimSuffix(os.Getenv("DEVELOPER_DIR"), "/"), "/Contents/Developer")}
}

func (s *Sandbox) locate() (err error) {
	s.tool, err = exec.LookPath("/usr/bin/sandbox-exec")
	return err
}

func remedy(Kind) string {
	return "Seatbelt cannot start inside another sandbox; start Earshot from a plain terminal, or put the runner on Linux."
}

func (s *Sandbox) command(p *Plan) (Command, error) {
	argv := append([]string{s.tool, "-p", seatbeltProfile(p)}, viaPath(p.Argv)...)
	return Command{Argv: argv, Env: append([]string{}, p.Env...), Dir: p.View.Dir}, nil
}

// boundSockets has nothing to report, as Seatbelt denies sockets by default.
func boundSockets() []string { return nil }

// HasMachines is false: nothing tells one job's processes from another's here, so each job has a sandbox of its own.
func HasMachines() bool { return false }

func stamp(string) string  { return "" }
func programStamp() string { return "" }

// TagOf returns the tag of no machine.
func TagOf(int) Tag { return 0 }

var watchedPrivatePaths = PrivatePaths
