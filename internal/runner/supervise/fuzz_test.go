package supervise

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/record"
)

// A power cut can leave anything in a file that was not synced.
func FuzzADamagedFolderIsAnEndedJob(f *testing.F) {
	f.Add([]byte(`{"version":1}`), []byte(`{"exit_code":0,"summary":"ok","ended":"2030-01-01T00:00:00Z"}`), []byte("ok\n"), []byte(`[{"name":"A"}]`))
	f.Add([]byte(`{"version":2}`), []byte(`{"reason":"exit","exit_code":`), []byte("\x00\xff"), []byte(`null`))
	f.Add([]byte{}, make([]byte, 64), []byte("FAIL: x"), []byte{})
	f.Fuzz(func(t *testing.T, head, result, output, findings []byte) {
		if bytes.Contains(bytes.ToLower(head), []byte("mark")) || bytes.ContainsRune(head, '\\') {
			t.Skip("a mark names processes to end, and this test has started none")
		}
		dir, id := t.TempDir(), record.JobPrefix.New()
		folder := filepath.Join(dir, "jobs", id)
		if err := os.MkdirAll(folder, 0o700); err != nil {
			t.Fatal(err)
		}
		for name, data := range map[string][]byte{headerFile: head, resultFile: result, outputFile: output, progressFile: output, findingsFile: findings} {
			if err := os.WriteFile(filepath.Join(folder, name), data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		spool, err := Open(dir)
		if err != nil {
			if !strings.Contains(err.Error(), "newer Earshot") {
				t.Fatal(err)
			}
			return
		}
		defer spool.Close()
		state, _ := spool.Job(id)
		read, err := spool.Read(id, 0)
		spool.Findings(id)
		if !state.Status.Ended() || err != nil || !bytes.HasPrefix(output, read) || spool.Release(id) != nil {
			t.Errorf("the job is %+v, and its output %q, %v", state, read, err)
		}
	})
}
