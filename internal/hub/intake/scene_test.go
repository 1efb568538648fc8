package intake_test

import (
	"fmt"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/access"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/github"
	"earshot/internal/hub/channel/gitlab"
	"earshot/internal/hub/channel/mail"
	"earshot/internal/hub/channel/slack"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/redact"
)

const team = `
[people.ann]
role = "owner"
slack = "UANN"
[people.sam]
github = "sam"
slack = "USAM"
mail = "sam@team.example"
`

// A scene is the real intake on an empty database.
type scene struct {
	*intake.Intake
	t *testing.T
}

func newScene(t *testing.T, db *store.DB, settings string) scene {
	schema := config.Schema{Channels: []config.Channel{
		github.Definition.Channel, gitlab.Definition.Channel, slack.Definition.Channel, mail.Definition.Channel,
	}}
	cfg := config.NewLive(must(schema.Parse("config.toml", []byte(team+settings))))
	return scene{&intake.Intake{DB: db, People: access.NewDirectory(cfg), Secrets: new(redact.Set), Config: cfg}, t}
}

func onBoth(t *testing.T, settings string, test func(*testing.T, scene)) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) { test(t, newScene(t, db, settings)) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s scene) read() store.Reader { return s.DB.Read(s.t.Context()) }

func (s scene) submit(event channel.Event) record.Trigger {
	return must(store.Trigger(s.read(), must(s.Submit(s.t.Context(), event)).ID))
}

func (s scene) thread(t record.Trigger) record.Thread {
	return must(store.Thread(s.read(), t.ThreadID))
}
func (s scene) worker(id string) record.Worker { return must(crew.Get(s.read(), id)) }
func (s scene) alerts() []outbox.Alert         { return must(outbox.Alerts(s.read(), 100)) }

func (s scene) start(t record.Trigger) (w record.Worker) {
	storetest.Write(s.t, s.DB, func(tx *store.Tx) (err error) {
		w, _, err = crew.Start(tx, crew.Order{Origin: t, Task: "Mend it."})
		return err
	})
	return w
}

// finish has a Worker read its mail and report.
func (s scene) finish(id string) (report record.Trigger) {
	storetest.Write(s.t, s.DB, func(tx *store.Tx) error {
		must(tx.Changed(`UPDATE agents SET read_seq = last_seq WHERE id = $1`, id))
		must(tx.Changed(`UPDATE mailbox SET pending = FALSE WHERE agent_id = $1`, id))
		report = must(crew.Finish(tx, must(crew.Get(tx, id)), crew.Ending{State: record.WorkerDone, Text: "Done."}))
		return nil
	})
	return report
}

// expect checks whom a Trigger reached, written like "wake router, tell wkr_…".
func (s scene) expect(t record.Trigger, want string) {
	s.t.Helper()
	got := must(store.Column[string](s.read(), `SELECT CASE WHEN wake THEN 'wake ' ELSE 'tell ' END || agent_id FROM mailbox
		WHERE trigger_id = $1 ORDER BY agent_id, seq`, t.ID))
	if strings.Join(got, ", ") != want {
		s.t.Errorf("%s from %s (%s) led to %q, want %q", t.Kind, t.Author, t.GateReason, got, want)
	}
}

func pull(number int, author string) channel.Thread {
	return channel.Thread{
		Key: fmt.Sprint("github:acme/app#", number), Title: "Sums", Author: author,
		Repo: "acme/app", Branch: "sums", Head: "aaaaaaa", Ref: fmt.Sprintf("refs/pull/%d/head", number),
	}
}

func comment(thread channel.Thread, author string) channel.Event {
	return channel.Event{Source: "github", Kind: record.KindMessage, Thread: thread, Author: author, Text: "Hello.", Gate: record.Wake, ReplyTo: thread.Key}
}

func failure(thread channel.Thread, author string) channel.Event {
	event := comment(thread, author)
	event.Kind, event.Trust, event.Commit, event.Branch = record.KindCIFailed, channel.ByThread, thread.Head, thread.Branch
	return event
}
