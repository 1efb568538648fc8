package datadir

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// spaced returns a data folder with a space in its path, which has a link to annex if that is given.
func spaced(t *testing.T, annex string) Dir {
	d := Dir(filepath.Join(t.TempDir(), "my data"))
	must(t, os.MkdirAll(d.Path("runner"), 0o700))
	if annex != "" {
		must(t, os.Symlink(annex, d.Path(Annex)))
	}
	return d
}

func TestAnAnnexOutOfReachIsAnErrorThatNamesTheFix(t *testing.T) {
	d := spaced(t, t.TempDir()+"/unmounted")
	if _, err := d.OpenAnnex(false); err == nil || !strings.Contains(err.Error(), "remove the link "+d.Path(Annex)) {
		t.Errorf("got %v", err)
	}
}

func TestAnAnnexFollowsAMoveAndIsRefusedToACopy(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	first := spaced(t, "")
	annex, err := first.OpenAnnex(true)
	must(t, err)
	second := spaced(t, annex)
	if _, err := second.OpenAnnex(true); err == nil || !strings.Contains(err.Error(), "also used by the data folder "+string(first)) {
		t.Errorf("a copy got %v", err)
	}
	must(t, os.RemoveAll(string(first)))
	for _, step := range []string{"moved", "opened again", "its annex deleted"} {
		if step == "its annex deleted" {
			must(t, os.RemoveAll(Annexes()))
		}
		if got, err := second.OpenAnnex(true); got != annex || err != nil {
			t.Errorf("%s, it got %q, %v", step, got, err)
		}
	}
}

func TestAnAnnexOnAnotherDiskLeavesItsParentAlone(t *testing.T) {
	disk := t.TempDir()
	must(t, os.Chmod(disk, 0o755))
	must(t, os.Mkdir(disk+"/clones", 0o755))
	_, err := spaced(t, disk+"/clones").OpenAnnex(true)
	must(t, err)
	for path, want := range map[string]os.FileMode{disk: 0o755, disk + "/clones": 0o700} {
		if info, _ := os.Stat(path); info.Mode().Perm() != want {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
}

func TestClonesStayInTheDataFolderWithNoPlainHome(t *testing.T) {
	for _, home := range []string{"", string(spaced(t, ""))} {
		t.Setenv("HOME", home)
		if annex, err := spaced(t, "").OpenAnnex(true); annex != "" || err != nil {
			t.Errorf("with the home %q it got %q, %v", home, annex, err)
		}
	}
}
