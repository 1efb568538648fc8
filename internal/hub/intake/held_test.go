package intake_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A shelf has each upload's Ref as its bytes, and refuses one without.
type shelf struct {
	mu    sync.Mutex
	asked []string
}

func (s *shelf) Download(_ context.Context, upload channel.Upload) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked = append(s.asked, upload.Name); upload.Ref == "" {
		return nil, channel.Permanent{Err: errors.New("it is gone")}
	}
	return []byte(upload.Ref), nil
}

// releaseAll runs the downloads until no Trigger is held, and returns what was asked for.
func (s scene) releaseAll() []string {
	from := new(shelf)
	s.Channels.Put("github", from)
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.ReleaseHeld(ctx) })
	err := s.DB.Await(ctx, "held", func() (bool, error) {
		left, err := store.Exists(s.read(), `SELECT 1 FROM held_triggers`)
		return !left, err
	})
	cancel()
	running.Wait()
	return must(slices.Sorted(slices.Values(from.asked)), err)
}

func (s scene) expectFiles(t record.Trigger, want ...string) {
	s.t.Helper()
	files := must(attach.Of(s.read(), t.ID))
	if !slices.EqualFunc(files, want, func(a record.Attachment, want string) bool {
		return strings.HasPrefix(fmt.Sprint(a.Name, " ", a.Kind, " ", a.Note), want)
	}) {
		s.t.Errorf("the files are %+v", files)
	}
}

func withUploads(event channel.Event, uploads ...channel.Upload) channel.Event {
	event.Uploads = uploads
	return event
}

func TestAMessageWaitsForItsFilesAndKeepsItsPlace(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		first := s.submit(withUploads(comment(pull(1, "sam"), "sam"), channel.Upload{Name: "a.log", Ref: "FAIL"},
			channel.Upload{Name: "gone.png"}, channel.Upload{Name: "film.mov", Ref: "x", Size: attach.MaxSize + 1}))
		second := s.submit(comment(pull(1, "sam"), "sam"))
		strangers := s.submit(withUploads(comment(pull(1, "sam"), "eve"), channel.Upload{Name: "eve.png", Ref: "x"}))
		s.expect(first, "")
		s.expect(second, "")
		s.expect(s.submit(comment(pull(2, "sam"), "sam")), "wake router")

		if asked := s.releaseAll(); !slices.Equal(asked, []string{"a.log", "gone.png"}) {
			t.Errorf("%q were asked for", asked)
		}
		order := must(store.Column[string](s.read(), `SELECT trigger_id FROM mailbox WHERE wake ORDER BY seq`))
		if !slices.Equal(order[1:], []string{first.ID, second.ID}) {
			t.Errorf("the Router got %q", order)
		}
		s.expectFiles(first, "a.log text", "gone.png missing it could not be downloaded: it is gone", "film.mov missing "+attach.TooLarge)
		s.expectFiles(strangers, "eve.png missing it was not downloaded, as its sender is not trusted")
	})
}

func TestNoMessageOvertakesOneWithASlowDownload(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		first := s.submit(withUploads(comment(pull(1, "sam"), "sam"), channel.Upload{Name: "a.log", Ref: "FAIL"}))
		second := s.submit(comment(pull(1, "sam"), "sam"))
		third := s.submit(withUploads(comment(pull(1, "sam"), "sam"), channel.Upload{Name: "b.log", Ref: "PASS"}))
		if err := s.DB.Exec(t.Context(), `UPDATE held_triggers SET created = created - 10000`); err != nil {
			t.Fatal(err)
		}
		s.releaseAll()
		order := must(store.Column[string](s.read(), `SELECT trigger_id FROM mailbox WHERE wake ORDER BY seq`))
		if want := []string{first.ID, second.ID, third.ID}; !slices.Equal(order, want) {
			t.Errorf("the Router got %q, want %q", order, want)
		}
		s.expectFiles(third, "b.log text")
	})
}

func TestRulesCountForAMessageWithFiles(t *testing.T) {
	const rules = `
[[gate.rules]]
repo = "acme/quiet"
action = "store"
[[gate.rules]]
kind = "message"
action = "start"
task = "Look."`
	onBoth(t, rules, func(t *testing.T, s scene) {
		quiet := pull(2, "sam")
		quiet.Repo = "acme/quiet"
		s.submit(withUploads(comment(quiet, "sam"), channel.Upload{Name: "dropped.png", Ref: "x"}))
		started := s.submit(withUploads(comment(pull(1, "sam"), "sam"), channel.Upload{Name: "a.log", Ref: "FAIL"}))
		if asked := s.releaseAll(); !slices.Equal(asked, []string{"a.log"}) || s.thread(started).Owner == "" {
			t.Errorf("%q were asked for, and the owner is %q", asked, s.thread(started).Owner)
		}
	})
}
