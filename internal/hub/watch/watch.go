// Package watch keeps the standing requests that wait for an event: "tell me
// when PR 2 merges", "triage every new issue".
//
// A watch is a row, made by an agent's tool. Intake shows each event to
// [Keeper.See] in the event's own transaction, so a watch costs nothing while it
// waits and fires once for each fact, across crashes and among many hubs. Its
// states are in state.go.
package watch

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Keeper makes, fires and expires watches. Any number of hubs may have one.
type Keeper struct {
	DB     *store.DB
	Intake *intake.Intake
	// Hearing says how the events of each code host arrive, and Hosts are those that can be asked.
	Hearing func() []channel.Hearing
	Hosts   func() locate.Hosts
}

// A Target is what is watched: a repository, one of its issues or pull requests, or any other Thread.
type Target struct {
	Repo   string       `json:"repo,omitempty" doc:"With neither this nor watched_thread, it is any repository."`
	Number int          `json:"number,omitempty" doc:"That of an issue or a pull request."`
	Sort   channel.Sort `json:"sort,omitempty" doc:"Which of the two, if that is known."`
	Topic  string       `json:"watched_thread,omitempty" doc:"A Thread that is no issue or pull request."`
	Branch string       `json:"branch,omitempty"`
	Label  string       `json:"label,omitempty"`

	// source is the code host's channel, if that is known.
	source string
}

// A Watch says a text, starts a task or wakes its Worker when an event fits.
type Watch struct {
	ID    string        `json:"id"`
	State State         `json:"state" enum:"waiting,fired,expired,overtaken,cancelled"`
	Kinds []record.Kind `json:"kinds"`
	Target
	Text       string    `json:"text,omitempty" doc:"What it says."`
	Task       string    `json:"task,omitempty" doc:"What it starts."`
	Repeat     bool      `json:"repeat"`
	DeliverTo  string    `json:"deliver_to,omitempty" doc:"The place for its text and its reports, or here for the asker alone."`
	ThreadID   string    `json:"thread_id" doc:"Where it was asked for."`
	Author     string    `json:"author"`
	Worker     string    `json:"worker,omitempty" doc:"The Worker that set it."`
	Expires    time.Time `json:"expires"`
	Fired      int       `json:"fired" doc:"How often it has."`
	SecondHand bool      `json:"second_hand,omitempty" doc:"An agent set it after reading outside content, so it marks its Workers."`

	replyTo   record.Address
	origin    string
	privateTo string
	// byRouter says that the Router is acting on it now, and hears the outcome as its call's result.
	byRouter bool
}

const columns = `s.id, ` + stateColumn + `, s.kinds, s.repo, s.number, s.sort, s.topic_id, s.branch, s.label, s.source, s.text, s.task,
	s.repeats, s.thread_id, s.author, s.worker_id, s.expires, s.fired, s.second_hand, s.reply_channel, s.reply_to, s.origin, s.private_to,
	s.deliver_to`

func scan(row store.Row) (w Watch, err error) {
	var kinds string
	err = row.Scan(&w.ID, &w.State, &kinds, &w.Repo, &w.Number, &w.Sort, &w.Topic, &w.Branch, &w.Label, &w.source, &w.Text, &w.Task,
		&w.Repeat, &w.ThreadID, &w.Author, &w.Worker, store.Time(&w.Expires), &w.Fired, &w.SecondHand,
		&w.replyTo.Channel, &w.replyTo.To, &w.origin, &w.privateTo, &w.DeliverTo)
	w.Kinds = record.SplitKinds(kinds)
	return w, err
}

func where(r store.Reader, condition string, args ...any) ([]Watch, error) {
	return store.All(r, scan, `SELECT `+columns+` FROM subscriptions s WHERE `+condition+` ORDER BY s.seq`, args...)
}

// Get returns a watch in any state, whoever may see it.
func Get(r store.Reader, id string) (Watch, error) {
	w, err := store.One(r, scan, `SELECT `+columns+` FROM subscriptions s WHERE s.id = $1`, id)
	return w, store.Found(id, err)
}

// Show is [Get] for a viewer.
func Show(r store.Reader, viewer store.Viewer, id string) (Watch, error) {
	return store.Visible(r, viewer, record.WatchPrefix, id, Get)
}

// List returns a page of the waiting watches that a viewer may see, oldest first.
func List(r store.Reader, viewer store.Viewer, span store.Span) (record.Page[Watch], error) {
	return store.Paged(r, span, scan, `SELECT s.seq, `+columns+` FROM subscriptions s
		WHERE s.seq > $1 AND `+isWaiting+` AND s.private_to IN ('', $3) ORDER BY s.seq LIMIT $2`, viewer)
}

// All returns all that [List] would. [MaxLive] bounds them.
func All(r store.Reader, viewer store.Viewer) ([]Watch, error) {
	page, err := List(r, viewer, store.Span{Limit: store.MaxLimit})
	return page.Items, err
}

// Awaited reports whether a watch is going to wake a Worker that rests.
func Awaited(r store.Reader, workerID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM subscriptions s WHERE s.worker_id = $1 AND `+isWaiting+`
		AND (NOT s.repeats OR s.text || s.task = '')`, workerID)
}

// Section lists the waiting watches for the opening of an agent: the Router's, or a Worker's own.
func Section(r store.Reader, viewer store.Viewer, workerID string) (window.Section, error) {
	all, err := All(r, viewer)
	section := window.Section{Title: "Watches that wait", More: "and more; `watch` lists them"}
	for _, w := range all {
		if workerID == "" || w.Worker == workerID {
			section.Lines = append(section.Lines, w.ID+" "+w.Line())
		}
	}
	return section, err
}

// String names a target in Earshot's own words.
func (t Target) String() string {
	switch {
	case t.Number > 0 && t.Repo != "":
		return itemName(t.Sort, t.Number) + " in " + t.Repo
	case t.Number > 0:
		return itemName(t.Sort, t.Number)
	}
	return cmp.Or(t.Topic, t.Repo, "any repository")
}

func itemName(sort channel.Sort, number int) string {
	return map[channel.Sort]string{channel.SortPull: "PR ", channel.SortIssue: "issue "}[sort] + fmt.Sprintf("#%d", number)
}

// subject is [Watch.Awaits] in short.
func (w Watch) subject() string {
	return strings.ReplaceAll(record.JoinKinds(w.Kinds), " ", " or ") + " on " + w.String()
}

// Awaits says what it waits for.
func (w Watch) Awaits() string {
	text := w.subject()
	if w.Repeat {
		text = "every " + text
	}
	if w.Branch != "" {
		text += fmt.Sprintf(", branch %q", w.Branch)
	}
	if w.Label != "" {
		text += fmt.Sprintf(", label %q", w.Label)
	}
	return text
}

// Does says what it does then.
func (w Watch) Does() string {
	text := "say so"
	switch {
	case w.Task != "" && w.Text != "":
		text = "say: " + w.Text + "; start: " + w.Task
	case w.Task != "":
		text = "start: " + w.Task
	case w.Text != "":
		text = "say: " + w.Text
	case w.Worker != "":
		text = "wake " + w.Worker
	}
	if w.place() != "" {
		return "for " + w.place() + ", " + text
	}
	return text
}

// here is the DeliverTo of a watch that answers nowhere but where it was asked for.
const here = "here"

// place returns the name of the place that its text and its reports go to, or "".
func (w Watch) place() string {
	if w.DeliverTo == here {
		return ""
	}
	return w.DeliverTo
}

// Line is a watch as an agent is shown it in passing, and so without second-hand words.
func (w Watch) Line() string {
	what := w.Awaits() + ", then " + record.Line(w.Does(), 100)
	if w.SecondHand {
		what = record.JoinKinds(w.Kinds) + ", " + window.SecondHand
	}
	return fmt.Sprintf("for %s in %s, until %s: %s", record.Line(w.Author, 40), w.ThreadID, w.Expires.Format(time.DateOnly), what)
}

// Forget empties a watch, which is cancelled if it waited. It reports false for one that was forgotten before.
func Forget(tx *store.Tx, id string) (bool, error) {
	return tx.Changed(`UPDATE subscriptions SET forgotten = TRUE, state = $2, text = '', task = '', label = '', branch = '',
		author = '', reply_channel = '', reply_to = '' WHERE id = $1 AND NOT forgotten`, id, Cancelled)
}

// From is SQL for the IDs of the watches that go when the record $1 is forgotten.
const From = `SELECT id FROM subscriptions WHERE NOT forgotten AND $1 IN (origin, thread_id, worker_id, topic_id)`

// Seclude makes the watches that were asked for in a room's Threads private to it.
func Seclude(tx *store.Tx, room string) error {
	return tx.Exec(`UPDATE subscriptions SET private_to = $1 WHERE private_to = '' AND thread_id IN `+store.RoomThreads, room)
}
