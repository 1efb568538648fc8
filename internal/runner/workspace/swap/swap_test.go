package swap

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A layout maps a name to "<octal mode> <content>", "-> <target>" or "dir <octal mode>". In changes, "" deletes.
type layout = map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lay(t testing.TB, dir string, l layout) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(l)) {
		at := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(at), 0o777))
		kind, rest, _ := strings.Cut(l[name], " ")
		switch kind {
		case "->":
			must(t, os.Symlink(rest, at))
			continue
		case "dir":
			must(t, os.Mkdir(at, 0o777))
			kind = rest
		default:
			must(t, os.WriteFile(at, []byte(rest), 0o600))
		}
		mode, err := strconv.ParseUint(kind, 8, 32)
		must(t, err)
		must(t, os.Chmod(at, fs.FileMode(mode)))
	}
}

func scan(t testing.TB, dir string, times bool) layout {
	t.Helper()
	l := layout{}
	must(t, filepath.Walk(dir, func(at string, info fs.FileInfo, err error) error {
		if err != nil || at == dir {
			return err
		}
		switch name := at[len(dir)+1:]; {
		case info.IsDir():
			l[name] = fmt.Sprintf("dir %o", info.Mode().Perm())
		case info.Mode().Type() == fs.ModeSymlink:
			target, _ := os.Readlink(at)
			l[name] = "-> " + target
		case info.Mode().IsRegular():
			data, _ := os.ReadFile(at)
			l[name] = fmt.Sprintf("%o %s", info.Mode().Perm(), data)
			if times {
				l[name] += fmt.Sprint(" @", info.ModTime().UnixNano())
			}
		}
		return nil
	}))
	return l
}

type job struct {
	Journal, Folder string
	Changes         []Change
	MaxFileSize     uint64 // stands in for a full disk, in a child
}

func prepare(t testing.TB, old, changes layout) job {
	j := job{Journal: filepath.Join(t.TempDir(), "journal"), Folder: t.TempDir()}
	lay(t, j.Folder, old)
	stage := t.TempDir()
	for i, name := range slices.Sorted(maps.Keys(changes)) {
		c := Change{Name: name}
		if changes[name] != "" {
			lay(t, stage, layout{strconv.Itoa(i): changes[name]})
			c.Source = filepath.Join(stage, strconv.Itoa(i))
		}
		j.Changes = append(j.Changes, c)
	}
	return j
}

func (j job) do() error { return Do(j.Journal, j.Folder, j.Changes, time.Time{}) }

// cut stops just short of the commit point, and calls between once the originals are kept.
func (j job) cut(t *testing.T, between func()) error {
	tr, err := openTree(j.Folder)
	must(t, err)
	defer tr.Close()
	p, err := tr.survey(j.Changes)
	must(t, err)
	must(t, tr.record(j.Journal, p, time.Time{}))
	between()
	return tr.apply(p)
}

func (j job) recover(t *testing.T) {
	t.Helper()
	if kept, saved, err := Recover(j.Journal); kept != nil || saved != "" || err != nil {
		t.Fatalf("Recover = %q, %q, %v", kept, saved, err)
	}
}

func (j job) ends(t *testing.T, want layout, times bool) {
	t.Helper()
	if got := scan(t, j.Folder, times); !maps.Equal(got, want) {
		t.Fatalf("the folder holds\n%.80q\nwant\n%.80q", got, want)
	}
	if _, err := os.Lstat(j.Journal); err == nil {
		t.Fatal("the journal is left")
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %s", err, words)
	}
}

// mixed has every kind of change.
func mixed() (old, changes, after layout) {
	old = layout{
		"private": "600 a", "tool": "750 a", "wide": "666 a", "mode": "644 same", "link": "-> wide", "tolink": "644 a",
		"tofile": "-> other",
		"todir":  "644 a", "linkdir": "-> other", "dir": "dir 770", "dir/sub": "dir 700", "dir/sub/x": "644 a", "hollow": "dir 711",
		"dirlink/x": "644 a", "other/x": "644 other", "gone/deep/x": "400 a", "stays": "dir 700", "stays/x": "644 a", "blank": "644 ",
	}
	changes = layout{
		"private": "755 b", "tool": "644 b", "wide": "600 b", "mode": "755 same", "link": "-> /nowhere", "tolink": "-> wide",
		"tofile": "600 b",
		"todir":  "", "todir/x": "700 b", "linkdir": "", "linkdir/x": "644 b", "dir/sub/x": "", "dir": "644 b", "hollow": "644 b",
		"dirlink/x": "", "dirlink": "-> other", "gone/deep/x": "", "stays/x": "", "stays/y": "644 ", "blank": "644 b", "absent/x": "",
	}
	after = layout{
		"private": "700 b", "tool": "640 b", "wide": "666 b", "mode": "755 same", "link": "-> /nowhere", "tolink": "-> wide",
		"tofile": "644 b",
		"todir":  "dir 755", "todir/x": "755 b", "linkdir": "dir 755", "linkdir/x": "644 b", "dir": "644 b", "hollow": "644 b",
		"dirlink": "-> other", "other": "dir 755", "other/x": "644 other", "stays": "dir 700", "stays/y": "644 ", "blank": "644 b",
	}
	return old, changes, after
}

func TestTypesModesAndLinks(t *testing.T) {
	old, changes, after := mixed()
	j := prepare(t, old, changes)
	must(t, j.do())
	j.recover(t)
	j.ends(t, after, false)
}

func TestRefusals(t *testing.T) {
	old := layout{"a": "644 a", "link": "-> dir", "dir/x": "644 x", "dir/sub/y": "644 y"}
	for words, changes := range map[string]layout{
		`"../x"`: {"../x": "644 b"}, `"/x"`: {"/x": "644 b"}, `"."`: {".": ""}, `"dir/../a"`: {"dir/../a": ""},
		`"dir/.GiT/x"`: {"dir/.GiT/x": "644 b"}, `".git"`: {".git": "644 b"}, `"link"`: {"link/x": ""}, `"a"`: {"a/x": "644 b"},
		`"dir/sub"`: {"dir": "644 b", "dir/x": ""}, `"pipe"`: {"pipe": "644 b"}, `"n"`: {"n": "-> dir", "n/x": "644 b"},
	} {
		changes["first"] = "644 b"
		j := prepare(t, old, changes)
		must(t, syscall.Mkfifo(filepath.Join(j.Folder, "pipe"), 0o600))
		before := scan(t, j.Folder, true)
		err := j.do()
		wantError(t, err, words)
		wantError(t, err, "nothing was changed")
		j.ends(t, before, true)
	}
}

func TestUnchangedSince(t *testing.T) {
	j := prepare(t, nil, layout{"a": "644 new"})
	since := time.Now()
	lay(t, j.Folder, layout{"a": "644 saved"})
	wantError(t, Do(j.Journal, j.Folder, j.Changes, since), `"a": someone changed it`)
	j.ends(t, layout{"a": "644 saved"}, false)
	must(t, os.Chtimes(filepath.Join(j.Folder, "a"), since, since.AddDate(1, 0, 0)))
	must(t, Do(j.Journal, j.Folder, j.Changes, time.Now().Add(3*time.Second)))
}

func TestFailureMidway(t *testing.T) {
	old, changes, _ := mixed()
	changes["z/"+strings.Repeat("n", 300)] = "644 b"
	j := prepare(t, old, changes)
	before := scan(t, j.Folder, true)
	wantError(t, j.do(), "all was put back:")
	j.ends(t, before, true)
}

func TestNoRoom(t *testing.T) {
	big := "644 " + strings.Repeat("x", 2<<20)
	for words, sizes := range map[string][2]string{"nothing was changed": {big, "644 b"}, "all was put back:": {"644 a", big}} {
		old, changes, _ := mixed()
		old["z"], changes["z"] = sizes[0], sizes[1]
		j := prepare(t, old, changes)
		before := scan(t, j.Folder, true)
		j.MaxFileSize = 1 << 20
		out, err := j.child(t).CombinedOutput()
		if err == nil || !strings.Contains(string(out), words) {
			t.Fatalf("got %v, %s; want %s", err, out, words)
		}
		j.ends(t, before, true)
	}
}

func TestSaveDuringDo(t *testing.T) {
	for _, change := range []string{"", "644 new"} {
		j := prepare(t, layout{"a": "644 old"}, layout{"a": change})
		wantError(t, j.cut(t, func() { lay(t, j.Folder, layout{"a": "644 own"}) }), "someone changed it")
		if kept, _, err := Recover(j.Journal); err != nil || len(kept) != 1 {
			t.Fatal(kept, err)
		}
		j.ends(t, layout{"a": "644 own"}, false)
	}
}

func TestEditBeforeRecover(t *testing.T) {
	j := prepare(t,
		layout{"edited": "644 first", "lost": "644 a", "deleted": "644 a", "removed": "644 a", "dir/x": "644 a", "other/y": "644 a"},
		layout{"edited": "644 b", "lost": "644 b", "deleted": "", "removed": "644 b", "dir/x": "", "new/x": "644 b", "new/y": "644 b"})
	must(t, j.cut(t, func() {}))
	lay(t, j.Folder, layout{"edited": "644 own", "lost": "644 ", "deleted": "644 own", "new/x": "644 own", "dir": "-> other"})
	must(t, os.Remove(filepath.Join(j.Folder, "removed")))
	kept, saved, err := Recover(j.Journal)
	must(t, err)
	if !slices.Equal(kept, []string{"deleted", "dir/x", "edited", "new/x", "removed"}) {
		t.Fatal(kept)
	}
	if data, _ := os.ReadFile(filepath.Join(saved, originalsFile)); !strings.Contains(string(data), "first") {
		t.Fatal("the original is not saved")
	}
	j.recover(t)
	j.ends(t, layout{
		"edited": "644 own", "lost": "644 a", "deleted": "644 own", "new": "dir 755", "new/x": "644 own",
		"dir": "-> other", "other": "dir 755", "other/y": "644 a",
	}, false)
}

func TestOddNames(t *testing.T) {
	name := "caf\xe9 \"\\\n" + strings.Repeat("n", 240)
	if os.WriteFile(filepath.Join(t.TempDir(), name), nil, 0o600) != nil {
		t.Skip("this file system takes only UTF-8")
	}
	j := prepare(t, layout{name + "/" + name: "644 a"}, layout{name + "/" + name: "", name: "644 b"})
	before := scan(t, j.Folder, true)
	must(t, j.cut(t, func() {}))
	j.recover(t)
	j.ends(t, before, true)
}

func TestJournalOutlastsRefusals(t *testing.T) {
	j := prepare(t, layout{"a": "644 a"}, layout{"a": ""})
	must(t, j.cut(t, func() {}))
	wantError(t, j.do(), "exists")
	fails := func(words string) {
		t.Helper()
		_, _, err := Recover(j.Journal)
		wantError(t, err, words)
	}
	must(t, os.Rename(j.Folder, j.Folder+".away"))
	fails("no such file")
	must(t, os.Mkdir(j.Folder, 0o700))
	fails("mount its disk")
	must(t, syscall.Rename(j.Folder+".away", j.Folder))
	at := filepath.Join(j.Journal, planFile)
	data, err := os.ReadFile(at)
	must(t, err)
	must(t, os.WriteFile(at, []byte(`{"version":2,"files":7}`), 0o600))
	fails("version 2")
	must(t, os.WriteFile(at, data, 0o600))
	j.recover(t)
	j.ends(t, layout{"a": "644 a"}, false)
}

func BenchmarkSmallFiles(b *testing.B) {
	files := layout{}
	for i := range 6000 {
		files[fmt.Sprintf("src/%d/%d", i%100, i)] = fmt.Sprint("644 ", i)
	}
	j := prepare(b, files, files)
	for b.Loop() {
		must(b, j.do())
	}
}
