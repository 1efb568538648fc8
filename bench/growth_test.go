package bench

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

// A mix is how many of each kind of sample are sent. They are taken in turn.
type mix struct{ github, gitlab, logs, jobs int }

// samples are the paths of each kind's files.
type samples struct{ github, gitlab, logs []string }

// BenchmarkGrowth sends the release and this build the same traffic, and compares their data folders.
func BenchmarkGrowth(b *testing.B) {
	find := func(set, pattern string) []string {
		paths, _ := filepath.Glob(filepath.Join(testenv.Samples(b, set), pattern))
		if len(paths) == 0 {
			b.Skipf("%s has no samples", set)
		}
		return paths
	}
	s := samples{find("github-webhooks", "*/*.json"), find("gitlab-webhooks", "*.json"), find("ci-logs", "*/raw.log")}
	old := releaseBinary(b)
	for _, traffic := range []struct {
		name string
		mix
	}{
		{"day", mix{github: 1000, gitlab: 100, logs: 34, jobs: 17}},
		{"once", mix{github: len(s.github), gitlab: len(s.gitlab), logs: len(s.logs)}},
		{"webhooks", mix{github: 1000, gitlab: 100}},
	} {
		b.Run(traffic.name, func(b *testing.B) {
			before, now := diskAfter(b, old, s, traffic.mix), diskAfter(b, rig.Binary(b), s, traffic.mix)
			b.ReportMetric(float64(now.all)/float64(before.all), "disk/release")
			b.ReportMetric(float64(now.all-now.search)/float64(before.all-before.search), "disk/release-without-search")
			b.Logf("the release: %v", before)
			b.Logf("this build: %v", now)
		})
	}
}

// A usage is the bytes of a data folder, and of the search index in it.
type usage struct {
	all, search int64
	largest     string
}

func (u usage) String() string {
	return fmt.Sprintf("%d kB, with %d kB of search index; %s", u.all/1000, u.search/1000, u.largest)
}

func diskAfter(b *testing.B, program string, s samples, m mix) usage {
	secret := rand.Text()
	w := rig.New(b, rig.Options{Env: []string{"HOOK_SECRET=" + secret}, Config: `
		[github]
		webhook_secret = "env:HOOK_SECRET"
		[gitlab]
		webhook_secret = "env:HOOK_SECRET"`})
	w.Program = program
	w.Up()
	take := func(paths []string, n int) (string, []byte) {
		data, err := os.ReadFile(paths[n%len(paths)])
		if err != nil {
			b.Fatal(err)
		}
		return paths[n%len(paths)], data
	}
	// The files are indented, and the services send no white space, which would compress for nothing.
	compact := func(payload []byte) []byte {
		var out bytes.Buffer
		if err := json.Compact(&out, payload); err != nil {
			b.Fatal(err)
		}
		return out.Bytes()
	}
	for n := range m.github {
		path, payload := take(s.github, n)
		w.GitHub(secret, filepath.Base(filepath.Dir(path)), compact(payload))
	}
	for n := range m.gitlab {
		_, payload := take(s.gitlab, n)
		w.Expect(http.StatusOK, http.MethodPost, "/hooks/gitlab", compact(payload), "X-Gitlab-Token", secret, "Idempotency-Key", rand.Text())
	}
	for n := range m.logs {
		_, log := take(s.logs, n)
		w.Expect(http.StatusAccepted, http.MethodPost, "/triggers", map[string]string{"thread": "ci", "text": "It failed.", "body": string(log)})
	}
	for n := range m.jobs {
		_, log := take(s.logs, n)
		rig.WriteFiles(b, w.Workspace, map[string]string{"build.log": string(log)})
		if job := w.AwaitJob(w.StartJob("cat build.log")); job.Output < int64(len(log))/2 {
			b.Fatalf("the job did not print the log: %+v", job)
		}
	}
	rig.Eventually(b, "the search index", func() bool {
		status := rig.Get[struct {
			Behind     int
			Rebuilding bool
		}](w.API, "/search/status")
		return status.Behind == 0 && !status.Rebuilding
	})
	w.Process.End(syscall.SIGTERM)
	return usageOf(b, w)
}

func usageOf(b *testing.B, w *rig.World) (u usage) {
	err := filepath.WalkDir(w.Data, func(path string, entry fs.DirEntry, err error) error {
		// The reserve for a full disk is the same on every day.
		if err != nil || !entry.Type().IsRegular() || path == filepath.Join(w.Data, "reserve") {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			u.all += info.Size()
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	db, err := sql.Open("sqlite", w.Database)
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	const tables = `WITH tables AS (SELECT s.tbl_name AS name, SUM(d.pgsize) AS size FROM dbstat d JOIN sqlite_schema s USING (name) GROUP BY 1)
		SELECT (SELECT SUM(size) FROM tables WHERE name LIKE 'search%'),
			(SELECT group_concat(name || ' ' || (size / 1000), ', ') FROM (SELECT * FROM tables ORDER BY size DESC LIMIT 8))`
	if err := db.QueryRow(tables).Scan(&u.search, &u.largest); err != nil {
		b.Fatal(err)
	}
	return u
}
