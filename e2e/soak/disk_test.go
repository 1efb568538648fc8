package soak

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"earshot/e2e/rig"
)

const roomy = "size=1g"

// fillDisk leaves no room on the disk, nor in the database's own files: SQLite
// writes on within its log for megabytes.
func (s *soak) fillDisk(l *life, spare uint64) {
	s.disk.fill(spare)
	s.tally("full disks")
	api := rig.API{URL: l.url, Token: s.world.Token}
	for size := 1 << 20; size > 1<<10; {
		body := make([]byte, size)
		_, _ = rand.Read(body)
		answer, err := api.Try(http.MethodPost, "/triggers", rig.Args{"thread": "logs", "text": "a long log", "body": body})
		switch {
		case err == nil && answer.Status == http.StatusAccepted:
			s.note(s.events, "the log "+answer.Field("id"), answer.Field("id"))
		case err == nil && answer.Status >= 500:
			s.tally(fmt.Sprintf("requests refused on a full disk with %d", answer.Status))
			size /= 8
		default:
			s.t.Fatalf("on a full disk: %v, status %d: %s", err, answer.Status, answer.Body)
		}
	}
}

// A disk is a file system of its own under the data folder, if one can be mounted.
type disk struct {
	t             *testing.T
	dir           string
	mounted, full bool
}

func mountDisk(t *testing.T, dir string) *disk {
	d := &disk{t: t, dir: dir}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", roomy+",mode=0700", "soak", dir).CombinedOutput(); err != nil {
		t.Logf("SKIPPED the full disk, as a tmpfs cannot be mounted here: %v: %s", err, output)
		return d
	}
	d.mounted = true
	t.Cleanup(func() {
		if output, err := exec.Command("umount", "-l", dir).CombinedOutput(); err != nil {
			t.Errorf("umount: %v: %s", err, output)
		}
	})
	return d
}

// fill shrinks the file system to what it holds and a few spare blocks.
func (d *disk) fill(spare uint64) {
	var err error
	// A job may write in between, and then the size is refused as too small.
	for range 20 {
		var stat syscall.Statfs_t
		if err = syscall.Statfs(d.dir, &stat); err == nil {
			err = d.remount(fmt.Sprint("nr_blocks=", stat.Blocks-stat.Bfree+spare))
		}
		if d.full = err == nil; d.full {
			return
		}
	}
	d.t.Fatalf("fill the disk: %v", err)
}

func (d *disk) free() {
	if err := d.remount(roomy); err != nil {
		d.t.Fatalf("make room on the disk: %v", err)
	}
	d.full = false
}

func (d *disk) remount(size string) error {
	return exec.Command("mount", "--options-mode=ignore", "-o", "remount,"+size, d.dir).Run()
}
