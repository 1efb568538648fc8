package workspace

import (
	"os"
	"path/filepath"
	"testing"

	"earshot/internal/redact"
	"earshot/internal/runner/git"
	"earshot/internal/testenv"
)

func TestABaseThatIsLearnedBeforeAnySearchKeepsTheProjectsWords(t *testing.T) {
	testenv.Program(t, "git")
	ctx, user := t.Context(), git.In(t.TempDir()).Plain()
	password := "plum" + "7391fig"
	for name, text := range map[string]string{".env": "DB_PASSWORD=bookshelf\nSMTP_PASS=" + password + "\n", "README": "the bookshelf app\n"} {
		if err := os.WriteFile(filepath.Join(user.Dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", "first"}, {"rm", ".env"}, {"commit", "-m", "second"}} {
		if err := user.Run(ctx, args...); err != nil {
			t.Fatal(err)
		}
	}
	for _, base := range []string{"HEAD", "HEAD~"} {
		set := new(redact.Set)
		OpenKeys(user.Dir, nil, set).learnWork(ctx, &worker{Top: user.Dir, Taken: []string{user.Resolve(ctx, base)}})
		if got, _ := set.Scrubber().String("bookshelf " + password); got != "bookshelf [redacted:SMTP_PASS]" {
			t.Errorf("from %s: got %q", base, got)
		}
	}
}
