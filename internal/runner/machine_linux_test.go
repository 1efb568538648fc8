package runner_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner"
	"earshot/internal/testenv"
)

// eachMachine runs test on a Worker under each sandbox that has machines.
func eachMachine(t *testing.T, settings string, test func(r *rig, kind string)) {
	for _, kind := range []string{"bubblewrap", "landlock", "off"} {
		t.Run(kind, func(t *testing.T) { test(machineRig(t, kind, settings), kind) })
	}
}

func machineRig(t *testing.T, kind, settings string) *rig {
	r := newRig(t, t.TempDir(), fmt.Sprintf("sandbox = %q\n%s", kind, settings))
	if info, _ := r.Describe(t.Context()); info.Sandbox != kind {
		testenv.Missing(t, "a working "+kind)
	}
	r.prepare(link.PrepareRequest{})
	return r
}

// A lifeline is a FIFO in the clone, which processes hold open for as long as they live.
type lifeline struct {
	t    testing.TB
	file *os.File
}

// hold returns the text of a command that holds the lifeline, far from its job, and returns once it does.
func hold(name string) string {
	return fmt.Sprintf(`(exec 9>%s; env -i setsid sleep 600 &)`, name)
}

func (r *rig) lifeline(name string) lifeline {
	path := filepath.Join(r.clone(), name)
	check(r.t, syscall.Mkfifo(path, 0o600))
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	check(r.t, err)
	r.t.Cleanup(func() { file.Close() })
	return lifeline{r.t, file}
}

func (l lifeline) held() (held bool) {
	raw, err := l.file.SyscallConn()
	check(l.t, err)
	check(l.t, raw.Control(func(fd uintptr) {
		_, err := syscall.Read(int(fd), make([]byte, 1))
		held = err != nil
	}))
	return held
}

func (l lifeline) awaitEnd() {
	_, err := io.ReadAll(l.file)
	check(l.t, err)
}

// serve leaves a server in the background, which says hello, and returns its port.
func (r *rig) serve(host string) int {
	port, err := strconv.Atoi(r.worker(testenv.Program(r.t, "/usr/bin/python3") + ` -S - <<'END'
import os, socket
s = socket.create_server(("` + host + `", 0), family=socket.AF_INET6 if ":" in "` + host + `" else socket.AF_INET)
print(s.getsockname()[1], flush=True)
if os.fork(): os._exit(0)
while True:
    with s.accept()[0] as c: c.sendall(b"hello\n")
    print("served", flush=True)
END`))
	check(r.t, err)
	return port
}

func greeting(port int) string { return fmt.Sprintf("head -1 </dev/tcp/127.0.0.1/%d 2>&1", port) }

func TestAWorkersJobsShareAMachineThatNoOtherWorkerReaches(t *testing.T) {
	eachMachine(t, "", func(r *rig, kind string) {
		port := r.serve("127.0.0.1")
		r.worker(`echo kept >$TMPDIR/note; sleep 600 & echo $! >pid`)
		r.open()
		equal(r.t, r.worker(greeting(port)+`; cat $TMPDIR/note; kill $(cat pid)`), "hello\nkept")
		if kind == "bubblewrap" {
			equal(r.t, r.worker(`cat /tmp/note; echo more >/tmp/other; cat $TMPDIR/other`), "kept\nmore")
		}
		other := r.as("wkr_other")
		other.prepare(link.PrepareRequest{})
		if _, output := other.run(link.JobSpec{Worker: other.id, Command: greeting(port) + "; cat /tmp/note"}); kind != "off" {
			lacks(r.t, output, "hello")
			lacks(r.t, output, "kept")
		}
	})
}

func TestOnlyAWorkersOwnServersCanBeDialled(t *testing.T) {
	service, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer service.Close()
	eachMachine(t, fmt.Sprintf("[workspace]\nservices = { db = %q }", service.Addr()), func(r *rig, _ string) {
		want := []int{r.serve("127.0.0.1")}
		if probe, err := net.Listen("tcp", "[::1]:0"); err == nil {
			probe.Close()
			want = append(want, r.serve("::1"))
		}
		ports, err := runner.WorkerPorts(r.Runner, r.id)
		check(r.t, err)
		equal(r.t, len(ports), len(want))
		for _, port := range want {
			conn, err := runner.DialWorker(r.Runner, r.id, port)
			check(r.t, err)
			said, _ := io.ReadAll(conn)
			conn.Close()
			equal(r.t, string(said), "hello\n")
		}
		broker, err := strconv.Atoi(r.worker(`echo ${HTTPS_PROXY##*:}`))
		check(r.t, err)
		for _, port := range []int{broker, service.Addr().(*net.TCPAddr).Port, want[0] + 1<<16} {
			_, err := runner.DialWorker(r.Runner, r.id, port)
			refused(r.t, err, "none of its processes listens")
		}
	})
}

func TestAStopEndsItsOwnJobAndTheWorkersEndAllOthers(t *testing.T) {
	eachMachine(t, "", func(r *rig, _ string) {
		background, stopped := r.lifeline("background"), r.lifeline("stopped")
		r.worker(hold("background"))
		id := r.start(link.JobSpec{Worker: r.id, Command: hold("stopped") + "; echo ready; ulimit -Sx 9; sleep 600"})
		r.await(id, func(job link.JobState) bool { return job.Progress == "ready" })
		check(r.t, r.StopJob(r.t.Context(), id))
		equal(r.t, r.await(id, ended).Reason, record.ReasonCancelled)
		equal(r.t, stopped.held(), false)
		equal(r.t, background.held(), true)

		r.open()
		check(r.t, r.Retire(r.t.Context(), r.id))
		r.Close()
		background.awaitEnd()
	})
}

func TestAResumedWorkerGetsANewMachineEvenIfItsEndWasNeverTold(t *testing.T) {
	r := machineRig(t, "landlock", "")
	background := r.lifeline("background")
	r.worker(hold("background"))
	state, _ := r.run(link.JobSpec{Worker: r.id, Command: "true", Life: 1})
	equal(t, state.Status, record.JobDone)
	equal(t, background.held(), false)
}

func TestLateOutputIsScrubbedAndBounded(t *testing.T) {
	r := machineRig(t, "bubblewrap", "")
	const late = "quince-5512-quince"
	id := r.start(link.JobSpec{Worker: r.id, Command: `mkfifo go; (read word <go; seq 400000; echo "said $word") & echo started`})
	equal(t, r.output(id), "started\n")
	check(t, r.ReleaseJob(t.Context(), id))
	r.secrets.Add("LATE", late)
	log := "/tmp/" + id + ".log"
	r.worker("echo quince-5512-{quince,} | cut -d' ' -f1 >go; until grep -qs said " + log + "; do sleep 0.02; done")
	text, err := os.ReadFile(filepath.Join(r.clone(), "..", log))
	check(t, err)
	contains(t, string(text[len(text)-100:]), "LATE")
	lacks(t, string(text), late)
	equal(t, len(text) < 1100<<10, true)
}

// keeper returns the ID of the process that keeps the Worker's machine.
func (r *rig) keeper() int {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), "__machine\x00"+r.data+"/") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			return pid
		}
	}
	r.t.Fatal("the Worker has no machine")
	return 0
}

func TestAMachineThatDiedLeavesNothingAndIsMadeAgain(t *testing.T) {
	eachMachine(t, "", func(r *rig, _ string) {
		background := r.lifeline("background")
		id := r.start(link.JobSpec{Worker: r.id, Command: hold("background") + "; echo ready; sleep 600"})
		r.await(id, func(job link.JobState) bool { return job.Progress == "ready" })
		check(r.t, syscall.Kill(r.keeper(), syscall.SIGKILL))
		equal(r.t, r.await(id, ended).Reason, record.ReasonInterrupted)
		equal(r.t, background.held(), false)
		equal(r.t, r.worker("echo again"), "again")
	})
}

func TestAMachineEndsWithItsDataFolder(t *testing.T) {
	r := machineRig(t, "bubblewrap", "")
	background := r.lifeline("background")
	r.worker(hold("background"))
	r.Close()
	check(t, os.RemoveAll(filepath.Join(r.data, "runner", "spool")))
	background.awaitEnd()
}

func TestAnOldMachineHidesNoLessThanANewOne(t *testing.T) {
	for _, kind := range []string{"bubblewrap", "landlock"} {
		t.Run(kind, func(t *testing.T) {
			shown, more := t.TempDir(), t.TempDir()
			sh(t, shown, "echo one >key; echo two >plain; echo three >"+more+"/later")
			paths := fmt.Sprintf("[workspace]\nread_paths = [%q]\n", shown)
			r := machineRig(t, kind, paths)
			read := func() string {
				_, output := r.run(link.JobSpec{Worker: r.id, Command: fmt.Sprintf("cat %s/{key,plain} %s/later 2>/dev/null", shown, more)})
				return output
			}
			reopen := func(settings string) { r.settings = fmt.Sprintf("sandbox = %q\n%s", kind, settings); r.open() }
			background := r.lifeline("background")
			r.worker(hold("background"))
			running := r.start(link.JobSpec{Worker: r.id, Command: "until [ -e go ]; do sleep 0.05; done"})
			equal(t, read(), "one\ntwo")

			key := fmt.Sprintf("[credentials.KEY]\nvalue = 'file:%s/key'\nurl = 'http://127.0.0.1:1'\n", shown)
			reopen(paths + key)
			output := read()
			contains(t, output, "made anew")
			lacks(t, output, "one")
			background.awaitEnd()
			r.worker("touch go")
			equal(t, r.await(running, ended).Status, record.JobDone)

			sh(t, shown, "echo four >new; mv new key")
			equal(t, read(), "two")

			r.worker("sleep 600 & echo $! >pid")
			reopen(fmt.Sprintf("[workspace]\nread_paths = [%q, %q]\n", shown, more) + key)
			contains(t, read(), "only once no other job or background process runs: "+more)
			r.worker("kill $(cat pid); while kill -0 $(cat pid); do sleep 0.02; done")
			equal(t, read(), "two\nthree")
		})
	}
}

func TestASyncADeliveryAndAnotherWorkerLeaveTheMachineAsItIs(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	background := r.lifeline(".git/background")
	r.worker(hold(".git/background") + "; echo new >b.txt")
	r.user("echo four >>a.txt; git commit -qam second")
	r.sync(link.From{})
	r.deliver()
	r.as("wkr_other").prepare(link.PrepareRequest{})
	check(t, r.Tidy(t.Context()))
	equal(t, r.worker("git log --all --format=%s --grep=second"), "second")
	equal(t, background.held(), true)
}

func TestAJobCannotRedirectTheMountsOfALaterMachine(t *testing.T) {
	r, outside := machineRig(t, "bubblewrap", ""), t.TempDir()
	sh(t, outside, "echo hidden >file")
	equal(t, r.worker(`mv $TMPDIR $TMPDIR.old 2>/dev/null || echo pinned`), "pinned")
	// An earlier release left these open to jobs.
	for _, swap := range []string{
		`for name in $(ls tmp); do rmdir tmp/$name; ln -s /oldroot` + outside + ` tmp/$name; done`, "rm -r tmp; ln -s home tmp",
	} {
		check(t, runner.EndMachine(r.Runner, r.id))
		sh(t, filepath.Dir(r.clone()), swap)
		equal(t, r.worker(`touch /tmp/mine; test ! -L $TMPDIR; ls $TMPDIR/mine >/dev/null; ls $HOME`), "")
		equal(t, sh(t, outside, "ls"), "file")
	}
}

func TestAJobWithRealValuesStaysOutOfTheMachine(t *testing.T) {
	t.Setenv("DB", madeUpKey)
	const settings = "[credentials.DB]\nvalue = 'env:DB'\nexpose = 'env'\n[jobs.migrate]\ncredentials = ['DB']\nask = false\n" +
		"command = 'cat /tmp/note $TMPDIR/note; head -1 </dev/tcp/127.0.0.1/$1; echo waiting; until [ -e go ]; do sleep 0.05; done'"
	for _, kind := range []string{"bubblewrap", "landlock"} {
		t.Run(kind, func(t *testing.T) {
			r := machineRig(t, kind, settings)
			r.worker("echo kept >$TMPDIR/note")
			id := r.start(link.JobSpec{Worker: r.id, Name: "migrate", Args: []string{strconv.Itoa(r.serve("127.0.0.1"))}})
			r.await(id, func(job link.JobState) bool { return job.Progress == "waiting" })
			equal(t, r.worker(`cat /proc/*/environ 2>/dev/null | grep -ac '\bDB=[a-z]' || true; touch go`), "0")
			output := r.output(id)
			lacks(t, output, "hello")
			equal(t, strings.Contains(output, "kept"), kind == "landlock")
		})
	}
}

func TestABackgroundProcessKeepsItsWayThroughTheBrokerAndItsMark(t *testing.T) {
	eachMachine(t, shop(t), func(r *rig, _ string) {
		job := link.JobSpec{Worker: r.id, Credentials: []string{"SHOP"}}
		job.Command = `mkfifo go answer; while read <go; do ` + callShop + ` >answer; done &`
		r.run(job)
		r.open()
		equal(r.t, sh(t, r.clone(), "echo >go; cat answer"), "served")
		check(r.t, r.MarkOutside(r.t.Context(), r.id))
		sh(t, r.clone(), "echo >go")
		answer := r.start(link.JobSpec{Worker: r.id, Credentials: job.Credentials, Command: "cat answer"})
		r.answer(r.ask(), true)
		equal(r.t, r.output(answer), "served\n")
	})
}

func TestASocketAsLongAsChromiumsFitsInTheTemporaryFolder(t *testing.T) {
	python := testenv.Program(t, "/usr/bin/python3")
	for _, kind := range []string{"bubblewrap", "landlock", "off"} {
		t.Run(kind, func(t *testing.T) {
			home, err := os.MkdirTemp("/tmp", "home")
			check(t, err)
			t.Cleanup(func() { os.RemoveAll(home) })
			r := &rig{t: t, dir: t.TempDir(), data: home + "/.local/share/earshot", settings: fmt.Sprintf("sandbox = %q", kind)}
			r.open()
			if info, _ := r.Describe(t.Context()); info.Sandbox != kind {
				testenv.Missing(t, "a working "+kind)
			}
			r.prepare(link.PrepareRequest{})
			note := r.worker(`dir=$TMPDIR/org.chromium.Chromium.123456; mkdir $dir; echo kept >$dir/note; echo $dir/note; ` + python +
				` -Sc 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' $dir/SingletonSocket`)
			contains(t, r.must(read(note)), "kept")
			_, err = r.RemoveClone(t.Context(), link.DeliverRequest{Fence: r.fence()})
			check(t, err)
			equal(t, sh(t, r.data, "find . -path './runner/t/*'"), "")
		})
	}
}

func TestAToolThatUpdatesItselfEndsNoServer(t *testing.T) {
	for _, kind := range []string{"bubblewrap", "landlock"} {
		t.Run(kind, func(t *testing.T) {
			tools := t.TempDir()
			install := func(version string) {
				sh(t, tools, fmt.Sprintf("mkdir -p bin all; echo echo %s >all/%[1]s; chmod +x all/*; ln -sf ../all/%[1]s bin/tool", version))
			}
			install("one")
			t.Setenv("PATH", tools+"/bin:"+os.Getenv("PATH"))
			r := machineRig(t, kind, "")
			background := r.lifeline("background")
			equal(t, r.worker(hold("background")+"; tool"), "one")
			install("two")
			contains(t, r.worker("true"), "only once no other job")
			sh(t, tools, "rm all/one")
			equal(t, r.worker("true"), "")
			equal(t, background.held(), true)
		})
	}
}

// The system's own settings folder is like this one.
func TestAFileThatIsAddedBesideAHiddenOneShows(t *testing.T) {
	shown := t.TempDir()
	sh(t, shown, "echo one >key; touch -d yesterday .")
	r := machineRig(t, "landlock", fmt.Sprintf("[workspace]\nread_paths = [%q]\n"+
		"[credentials.KEY]\nvalue = 'file:%s/key'\nurl = 'http://127.0.0.1:1'\n", shown, shown))
	r.worker("true")
	sh(t, shown, "echo two >added")
	equal(t, r.worker("cat "+shown+"/added"), "two")
}

func TestLateOutputGoesOnAfterItsLogWasDeleted(t *testing.T) {
	r := machineRig(t, "landlock", "")
	id := r.start(link.JobSpec{Worker: r.id, Command: `mkfifo go; while read word; do echo $word; done <>go &`})
	r.await(id, ended)
	for _, word := range []string{"one", "two"} {
		state, _ := r.run(link.JobSpec{Worker: r.id, Timeout: time.Minute, Command: fmt.Sprintf(
			"rm -f $TMPDIR/*; echo %s >go; until grep -qs %[1]s $TMPDIR/%s.log; do sleep 0.02; done", word, id)})
		equal(t, state.Status, record.JobDone)
	}
}

// The limit cannot be raised again, so a copy of this program takes it.
func TestJobsRunWhereNoMachineCanBeMade(t *testing.T) {
	if os.Getenv("LIMITED") == "" {
		sh(t, ".", fmt.Sprintf("LIMITED=1 bash -c 'ulimit -x 100; exec %s -test.run ^%s$'", os.Args[0], t.Name()))
		return
	}
	r := newRig(t, t.TempDir(), "sandbox = 'off'")
	r.prepare(link.PrepareRequest{})
	equal(t, r.worker("ulimit -Hx"), "100")
}
