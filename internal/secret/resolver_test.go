package secret

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"earshot/internal/redact"
)

func TestRotatedValuesTakeEffectAndAreAllHidden(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	var seen redact.Set
	r := NewResolver(dir, &seen)
	for ref, store := range map[string]func(string) error{
		"env:NAME":    func(value string) error { t.Setenv("NAME", value); return nil },
		"vault:NAME":  func(value string) error { return OpenVault(dir).Set("NAME", value) },
		"file:~/NAME": func(value string) error { return os.WriteFile(dir+"/NAME", []byte("\ufeff"+value+"\r\n"), 0o600) },
	} {
		values := []string{"old value of " + ref, "new value of " + ref}
		for _, value := range values {
			must(t, store(value))
			if got, err := r.Resolve(t.Context(), ref); got != value {
				t.Errorf("%s = %q, %v; want %q", ref, got, err, value)
			}
		}
		if got, _ := seen.Scrubber().String(values[0] + values[1]); got != "[redacted:NAME][redacted:NAME]" {
			t.Errorf("%s: scrubbed to %q", ref, got)
		}
	}
}

func TestOnlyAnAbsentValueIsNotSet(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("EMPTY", "")
	t.Setenv("PATH", dir)
	must(t, os.WriteFile(dir+"/empty", []byte("\n"), 0o600))
	must(t, os.WriteFile(dir+"/large", make([]byte, MaxValue+1), 0o600))
	for _, test := range []struct {
		ref, want string
		notSet    bool
	}{
		{"env:EMPTY", "export EMPTY", true},
		{"vault:A", "earshot secrets set A", true},
		{"file:" + dir + "/missing", "no such file", true},
		{"file:" + dir + "/empty", "the file is empty", true},
		{"file:" + dir + "/large", "over 64 KiB", false},
		{"file:" + dir, "not a regular file", false},
		{"op://a/b/c", "install op", false},
		{"pasted:by-mistake", "must be a reference", false},
		{"env:", "must be a reference", false},
	} {
		_, err := NewResolver(dir, new(redact.Set)).Resolve(t.Context(), test.ref)
		if wantError(t, err, test.want); errors.Is(err, ErrNotSet) != test.notSet || strings.Contains(err.Error(), "mistake") {
			t.Errorf("%s: %v", test.ref, err)
		}
	}
}

func BenchmarkResolve(b *testing.B) {
	dir := b.TempDir()
	v := OpenVault(dir)
	must(b, v.Set("A", "made-up value"))
	must(b, os.Chtimes(v.path(), time.Time{}, time.Now().Add(-time.Hour)))
	must(b, os.WriteFile(dir+"/a", []byte("made-up value"), 0o600))
	r := NewResolver(dir, new(redact.Set))
	for name, ref := range map[string]string{"vault": "vault:A", "file": "file:" + dir + "/a"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := r.Resolve(b.Context(), ref)
				must(b, err)
			}
		})
	}
}
