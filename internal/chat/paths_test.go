package chat

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestPicturePathsAsTerminalsWriteThem(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	const mac = "Screenshot 2026-01-02 at 9.41.00\u202fAM.png"
	for _, name := range []string{"a.png", "it's (1).JPG", mac, "notes.txt"} {
		if err := os.WriteFile(filepath.Join(home, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string][]string{
		"HOME/a.png":                          {"a.png"},
		"see ~/a.png, and again HOME/a.png.":  {"a.png"},
		`'HOME/it'\''s (1).JPG' "HOME/a.png"`: {"it's (1).JPG", "a.png"},
		`why HOME/it\'s\ \(1\).JPG ?`:         {"it's (1).JPG"},
		"file://HOME/it's%20(1).JPG":          {"it's (1).JPG"},
		"in /etc or HOME/" + mac + " here":    {mac},
		"first\n![x](HOME/a.png)":             {"a.png"},

		"a.png HOME/notes.txt HOME/none.png HOME/a.png.bak https://example.comHOME/a.png": nil,
	} {
		var got []string
		for _, path := range picturePaths(strings.ReplaceAll(line, "HOME", home)) {
			got = append(got, filepath.Base(path))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", line, got)
		}
	}
}
