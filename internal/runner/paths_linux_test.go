package runner_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

// rigIn starts a runner whose data folder has this name, for a user with a plain home folder.
func rigIn(t *testing.T, name, kind string) (r *rig, home string) {
	home, err := os.MkdirTemp("", "h")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	t.Setenv("HOME", home)
	dir := newRepo(t, `printf 'all:\n\t@cd $(CURDIR) && cd $(HOME) && cd $(TMPDIR) && mkdir -p $(GOCACHE) && echo made\n' >Makefile; git add .; git commit -qm make`)
	r = &rig{t: t, dir: dir, data: filepath.Join(home, name), settings: fmt.Sprintf("sandbox = %q", kind)}
	r.open()
	if info, _ := r.Describe(t.Context()); info.Sandbox != kind {
		testenv.Missing(t, "a working "+kind)
	}
	return r, home
}

func TestJobsWorkWhateverTheDataFoldersPath(t *testing.T) {
	sockets := testenv.Program(t, "/usr/bin/python3") + ` -S -c 'import os, socket
for path in os.environ["TMPDIR"] + "/" + "s" * 44, os.environ["HOME"] + "/" + "s" * 30:
    server = socket.socket(socket.AF_UNIX); server.bind(path); server.listen()
    socket.socket(socket.AF_UNIX).connect(path); os.remove(path)'`
	work := testenv.Program(t, "make") + "; " + sockets
	odd, long := "Application Support/it's (1):$x", strings.Repeat("long", 40)
	for label, name := range map[string]string{"bubblewrap/odd": odd, "landlock/odd": odd, "bubblewrap/long": long, "landlock/long": long} {
		t.Run(label, func(t *testing.T) {
			r, home := rigIn(t, name, filepath.Dir(label))
			r.prepare(link.PrepareRequest{})
			equal(t, r.worker(work+"; echo new >b.txt; ln -s $PWD/b.txt ~/link; echo note >~/note"), "made")
			equal(t, r.must(read(r.worker("pwd")+"/b.txt")), "1\tnew")
			equal(t, r.must(read(r.worker("echo $HOME")+"/note")), "1\tnote")
			for _, spec := range []link.JobSpec{{InPlace: true}, {Caller: "ci"}} {
				spec.Command = "set -e; " + work
				if state, output := r.run(spec); state.Status != record.JobDone {
					t.Errorf("%+v: %s", spec, output)
				}
			}
			r.open()
			equal(t, r.worker("cat ~/link"), "new")
			_, err := r.RemoveClone(t.Context(), link.DeliverRequest{Fence: r.fence(), Message: "Add b"})
			check(t, err)
			equal(t, r.user("git show earshot/"+r.id+":b.txt"), "new")
			equal(t, sh(t, home, "find . -name note"), "")
		})
	}
}

func TestAnAnnexTakesOnlyNewClonesAndHidesThem(t *testing.T) {
	r, home := rigIn(t, "my data", "bubblewrap")
	r.prepare(link.PrepareRequest{})
	r.worker("echo old >work.txt")
	equal(t, sh(t, home, "ls -A"), "my data")

	r.settings = `sandbox = "landlock"`
	r.open()
	newer := r.as("wkr_two")
	newer.prepare(link.PrepareRequest{})
	theirs := newer.worker("pwd")
	if !strings.HasPrefix(theirs, home+"/.earshot-clones/") {
		t.Errorf("the new clone is at %s", theirs)
	}
	equal(t, r.worker("pwd; cat work.txt; cat "+theirs+"/a.txt 2>/dev/null || echo hidden"), r.clone()+"\nold\nhidden")

	newer.worker("echo new >work.txt")
	r.Close()
	check(t, os.Rename(r.data, home+"/plain"))
	newer.data, newer.settings = home+"/plain", `sandbox = "bubblewrap"`
	newer.open()
	equal(t, newer.worker("cat work.txt"), "new")
}
