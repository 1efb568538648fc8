package cluster

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

func madeUpKey() string { return "sk_" + "live_" + rand.Text() }

// wantHidden searches a hub's database and a backup of it.
func wantHidden(t *testing.T, hub *rig.World, texts ...string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "backup")
	hub.MustRun("backup", file)
	places := map[string][]byte{"backup": []byte(readFile(t, file))}
	if hub.OnPostgres() {
		places["database"] = hub.Stored()
	}
	for place, content := range places {
		for _, text := range texts {
			if bytes.Contains(content, []byte(text)) {
				t.Errorf("the %s has %q", place, text)
			}
		}
	}
}

func onPostgres(t *testing.T, o rig.Options) *rig.World {
	database := storetest.Postgres(t)
	o.Env = append(o.Env, "EARSHOT_DATABASE="+database)
	w := rig.New(t, o)
	w.Database = database
	return w
}

// plainFingerprint is what an owner's job has whose command holds no secret.
func plainFingerprint(command string) string {
	return store.Fingerprint(command, "", store.Fingerprint(), "30m0s", store.Fingerprint(), "", "")
}

func TestASealedJobWaitsForTheHubThatHasItsKey(t *testing.T) {
	t.Parallel()
	a, key := onPostgres(t, rig.Options{}), madeUpKey()
	a.Serve("hub")
	command := "echo " + key + " >given"
	start := func(hub *rig.World, status int, command string) string {
		return hub.Expect(status, http.MethodPost, "/jobs", rig.Args{"command": command}, "Idempotency-Key", "once").Field("job_id")
	}
	id := start(a, http.StatusAccepted, command)
	start(a, http.StatusUnprocessableEntity, "echo "+madeUpKey()+" >given")
	wantHidden(t, a, key, plainFingerprint(command))
	a.Process.Kill()

	b := sibling(t, a)
	b.Token = "another-" + rand.Text()
	b.Env = append(b.Env, "EARSHOT_TOKEN="+b.Token)
	b.Serve("hub")
	laptop := newLaptop(t, b, "laptop", rig.Options{Config: "[runner]\nmax_jobs = 1"}).dial(b.URL)
	rig.Eventually(t, "the job to wait", func() bool { return strings.Contains(rig.Get[record.Job](b.API, "/jobs/"+id).Progress, "has the key") })
	b.AwaitJob(b.StartJob("true"))
	if again := start(b, http.StatusAccepted, command); again != id {
		t.Errorf("the same request gave %s, and first %s", again, id)
	}
	a.Serve("hub")
	if job := b.AwaitJob(id); laptop.ReadFile("given") != key+"\n" {
		t.Errorf("the command did not run as it was given: %+v", job)
	}
}

func TestAWorkersCallWithAKeyIsSealedAndSentBackWhole(t *testing.T) {
	t.Parallel()
	key := madeUpKey()
	w := onPostgres(t, rig.Options{Script: rig.Roles(workOrReply, oneJob("echo "+key+" | wc -c"))})
	w.Up()
	_, thread := w.Send("topic", "please work")
	w.AwaitTrigger(thread, record.KindReport, "Finished.")
	wantText(t, "the output", w.Output(w.AwaitWorker(0, record.WorkerDone).Jobs[0]), "35")
	requests := w.Model.Requests()
	wantText(t, "the last request", requests[len(requests)-1].Text(), key)
	wantHidden(t, w, key)
}

func TestWhatAnEarlierReleaseLeftInClearIsSealedAndRuns(t *testing.T) {
	t.Parallel()
	w, key := onPostgres(t, rig.Options{}), madeUpKey()
	old, err := store.OpenUpTo(t.Context(), w.Database, 11)
	if err != nil {
		t.Fatal(err)
	}
	defer old.Close()
	command, owners, tokens := "echo "+key+" >>given", record.JobPrefix.New(), record.JobPrefix.New()
	storetest.Write(t, old, func(tx *store.Tx) error {
		for seq, id := range []string{owners, tokens} {
			spec, _ := json.Marshal(link.JobSpec{ID: id, Command: command, AllCredentials: id == owners})
			err := tx.Exec(`INSERT INTO jobs (id, seq, private_to, caller, key, fingerprint, worker_id, thread_id, runner, quick, awaited,
					created, callback_url, progress, command, spec)
				VALUES ($1, $2, '', 'token:owner', $1, $3, '', 'thr_old', '', TRUE, TRUE, now_ms(), '', '', $4, $5)`,
				id, seq+1, plainFingerprint(command), tx.Redact(command), string(spec))
			if err != nil {
				return err
			}
		}
		return tx.Exec(`INSERT INTO steps (id, agent_id, seq, conversation_id, private_to, created, model, batch, latency_ms, estimated_tokens,
				prompt_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cut, opening, input, answer)
			VALUES ('stp_old', 'wkr_old', 1, '', '', 0, '', 0, 0, 0, 0, 0, 0, 0, FALSE, '', '', $1)`, `{"role":"assistant","text":"`+command+`"}`)
	})
	before := *w
	before.Database = "" // only the backup
	wantHidden(t, &before, key, plainFingerprint(command))

	w.Serve("hub")
	rig.Eventually(t, "the rows to be sealed", func() bool { return !bytes.Contains(w.Stored(), []byte(key)) })
	wantHidden(t, w, key, plainFingerprint(command))
	laptop := newLaptop(t, w, "laptop", rig.Options{}).dial(w.URL)
	for _, id := range []string{owners, tokens} {
		if job := w.AwaitJob(id); job.Status != record.JobDone {
			t.Errorf("it ended as %+v", job)
		}
	}
	if given := laptop.ReadFile("given"); given != key+"\n" {
		t.Errorf("the real folder has %q, want the owner's line alone", given)
	}
}
