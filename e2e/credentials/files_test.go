package credentials

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

// keyFiles are as people have them, each with %s for its key.
var keyFiles = map[string]string{
	".env":                  "MODE=development\nSMTP_PASS=%s\n",
	".netrc":                "machine api.example.com login sam password %s\n",
	".npmrc":                "//npm.example.com/:_authToken=%s\n",
	"ops/.pgpass":           "db:5432:app:app:%s\n",
	"ops/terraform.tfvars":  "password = \"%s\"\n",
	"credentials.json":      `{"user": "sam", "password": "%s"}`,
	"ignored/database.yml":  "production:\n  password: %s\n",
	"ignored/secrets/token": "%s\n",
}

// plant writes files, each with a key of its own, and returns the keys by file.
func plant(t *testing.T, dir string, files map[string]string) map[string]string {
	keys := map[string]string{}
	for name, text := range files {
		keys[name] = madeUp() + "7"
		rig.WriteFiles(t, dir, map[string]string{name: fmt.Sprintf(text, keys[name])})
	}
	return keys
}

func wantNone(t *testing.T, place, content string, keys map[string]string) {
	t.Helper()
	for name, key := range keys {
		if holds([]byte(content), key) {
			t.Errorf("%s holds the key of %s", place, name)
		}
	}
}

const readEverything = prelude + `find . -type f -not -path '*/objects/*' -exec cat {} + 2>/dev/null | reverse; `

func TestUntrackedKeysReachNeitherTheModelNorTheBranch(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		worker := newSeat(t)
		w := rig.Start(t, rig.Options{Top: top, Script: rig.Roles(rig.StartAll, worker.script), Files: map[string]string{".gitignore": "ignored\n"}})
		keys := plant(t, w.Workspace, keyFiles)
		rig.WriteFiles(t, w.Workspace, map[string]string{"todo.txt": "try " + keys[".netrc"], "draft.txt": "a draft"})

		w.Send("chat", "tidy up")
		worker.next()
		wantAll(t, worker.seen.Text(), "Untracked files that hold secrets were left out: .env, .netrc")
		worker.shell(prelude + "(cat .[a-z]* */* */.[a-z]* *; git log -p) 2>/dev/null | reverse; echo fixed >fix.txt")
		for name := range keys {
			wantAll(t, worker.call("read_file", rig.Args{"path": name}), "does not exist")
		}
		wantNone(t, "the prompt", worker.seen.Text(), keys)
		worker.replies <- rig.Report("Done.")
		history := w.Git("log", "-p", w.AwaitWorker(0, record.WorkerDone).Branch)
		wantAll(t, history, "+fixed")
		wantNone(t, "the branch", history, keys)

		// What Earshot has seen in a file, it knows in a chat too.
		id, _ := w.Send("chat", "is "+keys["ignored/database.yml"]+" for development?")
		wantAll(t, rig.Get[record.Trigger](w.API, "/triggers/"+id).Text, "is [redacted:", "] for development?")
	})
}

func TestTheRealFolderHidesItsKeys(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		fixture := madeUp()
		w := rig.Start(t, rig.Options{Top: top, Script: rig.Steps(), Files: map[string]string{
			".gitignore": "ignored\n", "test/.env": "TEST_TOKEN=" + fixture + "\n", "app.py": "key = None\n",
		}})
		keys := plant(t, w.Workspace, keyFiles)
		keys["remote"] = madeUp()
		w.Git("remote", "add", "origin", "https://sam:"+keys["remote"]+"@example.com/app.git")
		rig.WriteFiles(t, w.Workspace, map[string]string{"app.py": "key = '" + keys[".env"] + "'\n", "ignored/old.log": "sent " + keys[".npmrc"]})

		script := readEverything + `. test/.env; echo "${#TEST_TOKEN} $TEST_TOKEN"; cat .env app.py; git remote get-url origin`
		exec, _ := w.Run("exec", "--no-model-keys", "bash", "-c", script)
		for place, output := range map[string]string{"the owner's job": w.Output(w.AwaitJob(w.StartJob(script)).ID), "earshot exec": exec} {
			wantNone(t, place, output, keys)
			wantAll(t, output, fmt.Sprint(len(fixture), " [redacted:TEST_TOKEN]"))
			if strings.Contains(top, "landlock") {
				wantAll(t, output, "Files that hold secrets cannot be opened: .env, .git/config")
			} else {
				wantAll(t, output, "MODE=\nSMTP_PASS=\n", "key = ''", "https://example.com/app.git", "The secrets in .git/config, app.py")
			}
		}
	})
}

// afterSignal is a script that says "up", and goes on once a file has content.
const afterSignal = `echo up; until test -s signal; do sleep 0.02; done; `

func TestAFileSavedDuringAJobIsMaskedEvenWhileEarshotIsDown(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		w := rig.Start(t, rig.Options{Top: top, Script: rig.Steps(), Files: map[string]string{"signal": "", "web/app.js": ""}})
		plant(t, w.Workspace, map[string]string{".env": keyFiles[".env"]})
		job := w.StartJob(afterSignal + `cut -d= -f2 .env .env.local; echo over; echo >web/app.js`)
		w.AwaitOutput(job, "up")
		w.Process.Kill()

		keys := plant(t, w.Workspace, map[string]string{"saved": keyFiles[".env"], ".env.local": "TOKEN=%s\n"})
		if err := os.Rename(filepath.Join(w.Workspace, "saved"), filepath.Join(w.Workspace, ".env")); err != nil {
			t.Fatal(err)
		}
		rig.WriteFiles(t, w.Workspace, map[string]string{"signal": "go"})
		rig.Eventually(t, "the job to end", func() bool {
			_, err := os.Stat(filepath.Join(w.Data, "runner", "spool", "jobs", job, "result.json"))
			return err == nil
		})
		for place, content := range storedFiles(t, w) {
			wantNone(t, place, string(content), keys)
		}
		w.Up()
		wantAll(t, w.Output(w.AwaitJob(job).ID), "over")
	})
}

func TestAValueStoredDuringAJobIsMasked(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		key := madeUp()
		w := rig.Start(t, rig.Options{Top: top, Script: rig.Steps(), Files: map[string]string{"signal": "", "notes": key + " on localhost\n"}})
		job := w.StartJob(afterSignal + "cat notes")
		w.AwaitOutput(job, "up")
		rig.WriteFiles(t, w.Home, map[string]string{"app.env": "HOST=localhost\nSMTP_PASS=" + key})
		w.MustRun("secrets", "import", filepath.Join(w.Home, "app.env"))
		w.AwaitJob(w.StartJob("echo go >signal"))
		wantAll(t, w.Output(w.AwaitJob(job).ID), "[redacted:SMTP_PASS] on localhost")
	})
}

// mintingService returns a credential whose tokens are minted, and a log that tells the last one.
func mintingService(t *testing.T) (credential, logAddress, token string) {
	token = madeUp()
	var last atomic.Value
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(map[string]any{"access_token": token, "token_type": "Bearer", "expires_in": 3600})
			return
		}
		last.Store(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}))
	log := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "last caller", last.Load()) }))
	t.Cleanup(api.Close)
	t.Cleanup(log.Close)
	return fmt.Sprintf("[credentials.BILL]\nvalue = 'env:BILL_VALUE'\nclient_id = 'app'\ntoken_url = '%[1]s/token'\nurl = '%[1]s/v1'\nallow = ['GET /**']\n", api.URL),
		log.Listener.Addr().String(), token
}

func TestMintedAndConfiguredKeysAreMaskedWhereverTheBrokerRuns(t *testing.T) {
	for _, setUp := range []string{"in Earshot", "alone"} {
		t.Run(setUp, func(t *testing.T) {
			eachSandbox(t, func(t *testing.T, top string) {
				credential, log, token := mintingService(t)
				key := madeUp() + madeUp()
				options := rig.Options{Top: top, Script: rig.Steps(), Files: map[string]string{"notes": "pay " + key}}
				keeps := rig.Options{Config: credential, Env: []string{"BILL_VALUE=" + key}}
				var broker *rig.Process
				if options.Config, options.Env = keeps.Config, keeps.Env; setUp == "alone" {
					broker, options.Config = startBroker(t, rig.New(t, keeps))
					options.Env = nil
				}
				options.Config += fmt.Sprintf("\n[workspace]\nservices = { log = %q }", log)
				w := rig.Start(t, options)

				job := w.AwaitJob(w.StartJob(`curl -sS -H "Authorization: Bearer $BILL" $BILL_URL/x; curl -sS http://` + log + `; cat notes; base64 notes`))
				wantAll(t, w.Output(job.ID), "last caller [redacted:BILL]", "pay [redacted:BILL")
				if broker != nil {
					broker.Kill()
					w.Restart()
				}
				id, _ := w.Send("chat", "mine is "+key)
				wantAll(t, rig.Get[record.Trigger](w.API, "/triggers/"+id).Text, "mine is [redacted:BILL")
				for place, content := range storedFiles(t, w) {
					wantNone(t, place, string(content), map[string]string{"the credential": key, "the minted token": token})
				}
			})
		})
	}
}

func TestFoldersOnThePathKeepTheirPasswords(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		w := rig.New(t, rig.Options{Top: top, Script: rig.Steps()})
		keys := plant(t, w.Home, map[string]string{
			"bin/backup":             "#!/bin/sh\nmysqldump -uroot -p%s shop\n",
			"bin/mail":               "#!/bin/sh\nexport MAILGUN=%s\n",
			"bin/.env":               "ANYTHING=%s\n",
			".local/bin/psql-prod":   "#!/bin/sh\nPGPASSWORD=%s exec psql\n",
			"dotfiles/deploy":        "#!/bin/sh\ncurl -u sam:%s https://example.com\n",
			"conda/conda-meta/state": `{"env_vars": {"DB": "%s"}}`,
			"conda/bin/activate":     "export API_TOKEN=%s\n",
		})
		rig.WriteFiles(t, w.Home, map[string]string{"bin/greet": "#!/bin/sh\necho \"hello $PGPASSWORD\"\n"})
		for _, err := range []error{
			os.Chmod(w.Home+"/bin/greet", 0o700), os.Chmod(w.Home+"/dotfiles/deploy", 0o700), os.Symlink("../dotfiles/deploy", w.Home+"/bin/deploy"),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		w.Env = append(w.Env, fmt.Sprintf("PATH=%[1]s/bin:%[1]s/.local/bin:%[1]s/conda/bin:%s", w.Home, os.Getenv("PATH")))
		w.Up()

		script := prelude + "greet; "
		for name := range keys {
			script += "cat " + filepath.Join(w.Home, name) + " | reverse; "
		}
		output := w.Output(w.AwaitJob(w.StartJob(script)).ID)
		wantAll(t, output, "hello")
		wantNone(t, "the output", output, keys)
	})
}
