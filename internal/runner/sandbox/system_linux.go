package sandbox

import (
	"bytes"
	"encoding/base64"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

var (
	nativeKinds = []Kind{Bubblewrap, Landlock}
	systemPaths = []string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/nix/store", "/gnu/store",
		"/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage",
	}
	settingsPaths = []string{"/etc", "/usr/local/etc"}
	stages        = map[string]func() (int, error){stageLaunch: launch, stageInit: runInit, stageProbe: probe, stageResident: reside}
)

// HasMachines reports whether a [Machine] can be made here. If not, each job has a sandbox of its own.
func HasMachines() bool { return hasMachines() }

// hasMachines tries what a resident needs: a limit that can hold a [Tag], and a call of Linux 5.11.
var hasMachines = sync.OnceValue(func() bool {
	return TagOf(0).Wear() == nil && unix.CloseRange(math.MaxUint32, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC) == nil
})

func (s *Sandbox) locate() (err error) {
	if s.kind == Landlock {
		s.abi, err = landlockABI()
		return err
	}
	if s.tool, err = exec.LookPath("bwrap"); err != nil {
		return errors.New("bwrap is not on PATH")
	}
	help, _ := exec.Command(s.tool, "--help").Output() // the self-test names what is wrong with one that fails
	s.disableUserns = bytes.Contains(help, []byte("--disable-userns"))
	return nil
}

func remedy(kind Kind) string {
	if kind == Landlock {
		return "Landlock needs Linux 6.2 or later, with landlock in the lsm= boot parameter."
	}
	if _, err := exec.LookPath("bwrap"); err != nil {
		return "Install the bubblewrap package."
	}
	restricted, _ := os.ReadFile("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") // absent on most systems
	return bubblewrapRemedy(strings.TrimSpace(string(restricted)) == "1")
}

func bubblewrapRemedy(apparmor bool) string {
	if apparmor {
		return "AppArmor denies it user namespaces, as on Ubuntu 24.04: put " +
			"`abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }` in /etc/apparmor.d/bwrap " +
			"and run `sudo apparmor_parser -r /etc/apparmor.d/bwrap`."
	}
	return "It needs version 0.6 or later and user namespaces, which most containers deny; check `sysctl user.max_user_namespaces`."
}

// The plan travels in the launcher's environment, which unlike its arguments is
// private. Packing the job's variables also keeps the likes of LD_PRELOAD from
// acting outside the sandbox. Linux limits one variable to 128 KiB.
const (
	planVariable = "EARSHOT_SANDBOX_PLAN_%d"
	planChunk    = 100_000
	maxPlanSize  = 1 << 20
)

// runningProgram stays good after the file is replaced or deleted.
const runningProgram = "/proc/self/exe"

func (s *Sandbox) command(p *Plan) (Command, error) {
	c := Command{Argv: []string{runningProgram, stageLaunch}, Dir: p.View.Dir}
	if s.kind == Landlock {
		c.Notice = landlockNotice(p.View)
	}
	var packed bytes.Buffer
	if err := gob.NewEncoder(&packed).Encode(p); err != nil {
		return Command{}, err
	}
	if packed.Len() > maxPlanSize {
		return Command{}, errors.New("the command and its environment exceed 1 MiB; put long input in a file")
	}
	for chunk := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, packed.Bytes()), planChunk) {
		c.Env = append(c.Env, fmt.Sprintf(planVariable+"=%s", len(c.Env), chunk))
	}
	return c, nil
}

func landlockNotice(v *view) string {
	dirs := v.pinned()
	if len(dirs) == 0 {
		return ""
	}
	notice := fmt.Sprintf("Landlock guards part of %s, so nothing can be created, renamed or removed directly in it; "+
		"its files and other folders are writable.", strings.Join(dirs, " and "))
	var closed []string
	for _, path := range slices.Sorted(maps.Keys(v.Masks)) {
		if name, inside := strings.CutPrefix(path, v.Dir+"/"); inside {
			closed = append(closed, name)
		}
	}
	if len(closed) > 0 {
		notice += fmt.Sprintf(" Files that hold secrets cannot be opened: %.300s.", strings.Join(closed, ", "))
	}
	return notice + " Bubblewrap has no such limit."
}

func inheritedPlan() (*Plan, error) {
	var packed bytes.Buffer
	for i := 0; ; i++ {
		chunk, ok := os.LookupEnv(fmt.Sprintf(planVariable, i))
		if !ok {
			break
		}
		packed.WriteString(chunk)
	}
	var p Plan
	if err := gob.NewDecoder(base64.NewDecoder(base64.StdEncoding, &packed)).Decode(&p); err != nil || p.Version != planVersion {
		return nil, errors.New("the launcher got no plan that it understands; restart Earshot if it was upgraded")
	}
	return &p, nil
}
