package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestAnEditKeepsTheLayout(t *testing.T) {
	set := func(_ *Config, e *Editor) error { e.Set([]string{"workspaces", "a.b"}, "path", `/x "y"`); return nil }
	add := func(_ *Config, e *Editor) error { e.Add([]string{"workspace"}, "copy", "A", "b"); return nil }
	const path, table = `path = "/x \"y\""`, `[workspaces."a.b"]`
	for _, c := range []struct {
		change       func(*Config, *Editor) error
		before, want string
	}{
		{set, "", table + "\n" + path + "\n"},
		{set, "\uFEFF# mine\r\n[router]", "\uFEFF# mine\r\n[router]\r\n\r\n" + table + "\r\n" + path + "\r\n"},
		{set, table + "\n  path = '/old' # why\n", table + "\n  " + path + " # why\n"},
		{set, "workspaces = { c = { path = '/c' } }", `workspaces = { c = { path = '/c' }, "a.b".` + path + " }"},
		{set, "workspaces = {}", `workspaces = { "a.b".` + path + " }"},
		{set, "workspaces.c.path = '/c'\n", "workspaces.c.path = '/c'\n\n" + table + "\n" + path + "\n"},
		{add, "[workspace] # mine\n\n# next\n[router]\n", "[workspace] # mine\ncopy = [\"A\", \"b\"]\n\n# next\n[router]\n"},
		{add, "workspace.setup = 'x'\n[router]\n", "workspace.setup = 'x'\nworkspace.copy = [\"A\", \"b\"]\n[router]\n"},
		{add, "[workspace]\n\tsetup = '''\n[x]\n'''\n", "[workspace]\n\tsetup = '''\n[x]\n'''\n\tcopy = [\"A\", \"b\"]\n"},
		{add, "[workspace]\ncopy = []", "[workspace]\ncopy = [\"A\", \"b\"]"},
		{add, "[workspace]\ncopy = [\n  'a' # one\n]\n", "[workspace]\ncopy = [\n  'a', # one\n  \"b\"\n]\n"},
		{add, "[workspace]\ncopy = [\n  'a',\n]\n", "[workspace]\ncopy = [\n  'a',\n  \"b\",\n]\n"},
		{add, "[workspace]\ncopy = [\n  'a']\n", "[workspace]\ncopy = [\n  'a', \"b\"]\n"},
		{add, "[workspace.services]\n", "[workspace.services]\n\n[workspace]\ncopy = [\"A\", \"b\"]\n"},
	} {
		if got, err := (Schema{}).editText("config.toml", []byte(c.before), c.change); string(got) != c.want || err != nil {
			t.Errorf("%q became %q: %v", c.before, got, err)
		}
	}
	wide := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	before, _ := wide.String("# é\n")
	want, _ := wide.String("# é\n\n" + table + "\n" + path + "\n")
	if got, err := (Schema{}).editText("config.toml", []byte(before), set); string(got) != want {
		t.Errorf("UTF-16 became %q: %v", got, err)
	}
}

func TestEditsOfALinkedFileAllLandOrChangeNothing(t *testing.T) {
	path, target := filepath.Join(t.TempDir(), "config.toml"), filepath.Join(t.TempDir(), "kept.toml")
	if err := os.WriteFile(target, nil, 0o640); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(target, path); err != nil {
		t.Fatal(err)
	}
	add := func(name string) error {
		_, err := Schema{}.Edit(path, func(_ *Config, e *Editor) error { e.Set([]string{"workspaces", name}, "path", "/x"); return nil })
		return err
	}
	var edits sync.WaitGroup
	for i := range 8 {
		edits.Go(func() {
			if err := add(fmt.Sprint("w", i)); err != nil {
				t.Error(err)
			}
		})
	}
	edits.Wait()
	if err := add("no name"); err == nil || !strings.Contains(err.Error(), "nothing was changed") {
		t.Errorf("a bad name gave %v", err)
	}
	cfg, err := Schema{}.Load(target)
	if info, _ := os.Stat(target); err != nil || len(cfg.Workspaces) != 8 || info.Mode().Perm() != 0o640 {
		t.Errorf("the file has %v and the mode %v: %v", cfg, info.Mode(), err)
	}
}
