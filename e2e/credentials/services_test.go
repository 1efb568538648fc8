package credentials

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

// Each Worker's tests add a row, and pass only once the other's is there too.
var projectFiles = map[string]string{
	"package.json": `{"name": "shop", "version": "1.0.0", "scripts": {"test": "node --test"}}`,
	"db.test.js": `
const { test } = require("node:test");
const { execFileSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
test("stores a row", () => {
  execFileSync("psql", [readFileSync("database.url", "utf8"), "-c", "INSERT INTO runs VALUES (1)"]);
});`,
	"test_db.py": `
import pathlib, subprocess, time, unittest

class Database(unittest.TestCase):
    def test_meets_the_other_run(self):
        query = ["psql", pathlib.Path("database.url").read_text(), "-tAc", "SELECT count(*) FROM runs"]
        while int(subprocess.check_output(query)) < 2:
            time.sleep(0.1)
`,
}

func TestTwoWorkersTestAgainstALocalDatabase(t *testing.T) {
	for _, name := range []string{"npm", "python3", "psql"} {
		testenv.Program(t, name)
	}
	eachSandbox(t, func(t *testing.T, top string) {
		_, _, port := testenv.PostgreSQL(t)
		database := fmt.Sprintf("postgres://test@127.0.0.1:%d/postgres", port)
		w := rig.New(t, rig.Options{
			Top: top, Files: projectFiles, Env: pythonVariables(), Script: rig.Roles(rig.StartAll, runTests),
			Config: fmt.Sprintf("[workspace]\nservices = { db = \"127.0.0.1:%d\" }", port),
		})
		rig.WriteFiles(t, w.Workspace, map[string]string{"database.url": database})
		w.MustRun("exec", "--", "psql", database, "-c", "CREATE TABLE runs (n int)")
		w.Up()
		w.Send("one", "run the tests")
		w.Send("two", "run the tests")
		for n := range 2 {
			worker := rig.Get[record.Worker](w.API, "/workers/"+w.AwaitWorker(n, record.WorkerDone).ID)
			if job := w.AwaitJob(worker.Jobs[0]); job.Status != record.JobDone {
				t.Errorf("the tests failed:\n%s", w.Output(job.ID))
			}
			wantAll(t, w.Output(worker.Jobs[0]), "pass 1", "Ran 1 test")
		}
	})
}

func runTests(_ context.Context, req modeltest.Request) modeltest.Reply {
	switch last := req.LastText(); {
	case len(req.Messages) == 1:
		return rig.Call("start_job", rig.Args{"command": "npm test && python3 -B -m unittest", "idempotency_key": "tests", "timeout": "2m"})
	case strings.Contains(last, "job_done") || strings.Contains(last, "job_failed") || strings.Contains(last, "job_timed_out"):
		return rig.Report("The tests have run.")
	}
	return rig.Wait
}
