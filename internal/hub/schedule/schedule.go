// Package schedule makes Triggers at set times: once, or by a cron expression.
//
// A schedule is a row with a due time, made by [Add] or from the configuration.
// [Clock.Run] stores each run and moves the due time on in one transaction, so a
// run happens once, across crashes and among many hubs. However many runs were
// missed, one is made up for.
package schedule

import (
	"cmp"
	"strings"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Topic is hinted when a schedule is made.
const Topic store.Topic = "schedules"

// Limits on the schedules that are not from the configuration.
const (
	// MaxLive is for the shared Threads together, and again for each person's private ones.
	MaxLive = 100
	// MaxPerHour is how many may be made in one Thread.
	MaxPerHour = 30
	// MinGap is the least time between two runs of a cron.
	MinGap = 5 * time.Minute
	// MaxWait is how far off the first run may be.
	MaxWait = 5 * 366 * 24 * time.Hour
)

// A Schedule makes a Trigger in its Thread whenever its time comes.
type Schedule struct {
	ID         string    `json:"id"`
	Name       string    `json:"name,omitempty" doc:"Its name in the configuration, if it is from there."`
	ThreadID   string    `json:"thread_id"`
	Text       string    `json:"text"`
	Cron       string    `json:"cron,omitempty" doc:"Without one, it runs once."`
	Zone       string    `json:"zone,omitempty" doc:"Without one, the hub's own."`
	Next       time.Time `json:"next"`
	DeliverTo  string    `json:"deliver_to,omitempty" doc:"The place that gets its answers."`
	Author     string    `json:"author"`
	Worker     string    `json:"worker,omitempty" doc:"The Worker that set it for itself."`
	Last       string    `json:"last_trigger,omitempty" doc:"Its latest run."`
	SecondHand bool      `json:"second_hand,omitempty" doc:"An agent wrote it after reading outside content, so it marks whoever it wakes."`

	replyTo record.Address
	origin  string
	depth   int
}

var columns = `s.id, s.name, s.thread_id, s.text, s.cron, s.zone, s.next_at,
	COALESCE(` + store.NameOf("s.reply_channel", "s.author") + `, s.author), s.worker_id, s.last_trigger,
	s.reply_channel, s.reply_to, s.origin, s.depth, s.second_hand, s.deliver_to`

var scan = store.Fields(func(s *Schedule) []any {
	return []any{&s.ID, &s.Name, &s.ThreadID, &s.Text, &s.Cron, &s.Zone, store.Time(&s.Next), &s.Author, &s.Worker, &s.Last,
		&s.replyTo.Channel, &s.replyTo.To, &s.origin, &s.depth, &s.SecondHand, &s.DeliverTo}
})

// When says in words when it runs next, on the clocks of its zone.
func (s Schedule) When() string {
	zone, err := config.Timing{Zone: s.Zone}.Location()
	if err != nil {
		zone = time.UTC
	}
	next := s.Next.In(zone).Format("Mon 2006-01-02 15:04 MST")
	if s.Cron == "" {
		return "once, " + next
	}
	return `"` + s.Cron + `", next ` + next
}

// A Wish says what is to happen and when: by one of In, At and Cron.
type Wish struct {
	Text string `json:"text,omitempty" doc:"What to do then. It must stand alone."`
	In   string `json:"in,omitempty" doc:"A wait: 90m, 48h."`
	At   string `json:"at,omitempty" doc:"A time: 2030-01-31 09:00."`
	Cron string `json:"cron,omitempty" doc:"Five fields: 0 9 * * mon-fri."`
	Zone string `json:"zone,omitempty" doc:"Such as Europe/Berlin. The default is the hub's."`
	// DeliverTo must be a place's exact name by the time that the Wish is added.
	DeliverTo string `json:"deliver_to,omitempty" doc:"A place for the answers."`
}

func (w Wish) first(now time.Time) (time.Time, error) {
	timing := config.Timing{Cron: w.Cron, At: w.At, Zone: w.Zone}
	if given := w.In + w.At + w.Cron; given == "" || given != cmp.Or(w.In, w.At, w.Cron) {
		return now, record.Invalid("give exactly one of in, at and cron")
	}
	if w.In != "" {
		var wait config.Duration
		if err := wait.UnmarshalText([]byte(record.Line(w.In, 40))); err != nil {
			return now, record.Invalid("%v", err)
		}
		timing.At = now.Add(wait.Duration).Format(time.RFC3339Nano)
	}
	first, err := timing.Next(now)
	switch {
	case err != nil:
		return now, record.Invalid("%v", err)
	case first.IsZero():
		return now, record.Invalid("that time has passed; it is now %s", now.Format("2006-01-02 15:04 MST"))
	case first.Sub(now) > MaxWait:
		return now, record.Invalid("that is more than five years off")
	}
	// An hour's minutes are the same in every hour, so a few runs show the least gap.
	for run, i := first, 0; w.Cron != "" && i < 60; i++ {
		next, err := timing.Next(run)
		if err == nil && next.Sub(run) < MinGap {
			return now, record.Invalid("runs must be at least %.0f minutes apart; a schedule in the configuration may be closer", MinGap.Minutes())
		}
		run = next
	}
	return first, nil
}

// Add stores a schedule that a person asked for, in a Thread that they may write to.
func Add(tx *store.Tx, threadID, author string, wish Wish) (Schedule, error) {
	return add(tx, Schedule{ThreadID: threadID, Author: author}, wish)
}

// AddOnce is [Add] under the author's idempotency key, if there is one. A repeat
// gets the earlier schedule as it is now, even if that has ended.
func AddOnce(tx *store.Tx, threadID, author, key string, wish Wish) (Schedule, error) {
	if key == "" {
		return Add(tx, threadID, author, wish)
	}
	key = store.Fingerprint("schedule request", author, key)
	parts := []string{threadID, wish.Text, wish.In, wish.At, wish.Cron, wish.Zone}
	if wish.DeliverTo != "" {
		parts = append(parts, wish.DeliverTo) // stored fingerprints have no empty one
	}
	request := store.Fingerprint(parts...)
	switch earlier, err := store.Occurred(tx, key); {
	case err != nil:
		return Schedule{}, err
	case earlier.Fingerprint == request:
		return store.One(tx, scan, `SELECT `+columns+` FROM schedules s WHERE s.id = $1`, earlier.TriggerID)
	case earlier.TriggerID != "":
		return Schedule{}, record.Invalid("this idempotency key belongs to %s, which was another schedule; use a fresh key", earlier.TriggerID)
	}
	s, err := Add(tx, threadID, author, wish)
	if err != nil {
		return s, err
	}
	return s, store.MarkOccurred(tx, key, store.Occurrence{TriggerID: s.ID, Fingerprint: request})
}

func add(tx *store.Tx, s Schedule, wish Wish) (Schedule, error) {
	if strings.TrimSpace(wish.Text) == "" || len(wish.Text) > config.MaxScheduleText {
		return s, record.Invalid("text must say what to do, in up to %d bytes", config.MaxScheduleText)
	}
	now, err := store.Now(tx)
	if err != nil {
		return s, err
	}
	if s.Next, err = wish.first(now); err != nil {
		return s, err
	}
	if err := checkRoom(tx, s.ThreadID); err != nil {
		return s, err
	}
	s.Text, s.Cron, s.Zone = wish.Text, record.Line(wish.Cron, 1000), wish.Zone
	s.DeliverTo = cmp.Or(wish.DeliverTo, s.DeliverTo)
	return insert(tx, s, "")
}

func checkRoom(r store.Reader, threadID string) error {
	var live, lately int
	err := store.Scan(r, []any{&live, &lately}, `SELECT
		(SELECT COUNT(*) FROM schedules WHERE next_at > 0 AND name = '' AND private_to = (SELECT private_to FROM threads WHERE id = $1)),
		(SELECT COUNT(*) FROM schedules WHERE thread_id = $1 AND name = '' AND created > now_ms() - 3600000)`, threadID)
	switch {
	case live >= MaxLive:
		return record.Refuse(record.ErrTooMany, "there are %d schedules already; cancel one first", live)
	case lately >= MaxPerHour:
		return record.Refuse(record.ErrTooMany, "%d schedules were made in this Thread within an hour; try again later", lately)
	}
	return err
}

func insert(tx *store.Tx, s Schedule, onceAt string) (Schedule, error) {
	s.ID, s.Text, s.Next = record.SchedulePrefix.New(), tx.Redact(s.Text), s.Next.UTC().Truncate(time.Millisecond)
	tx.Hint(Topic)
	return s, tx.Exec(`INSERT INTO schedules (id, seq, name, private_to, thread_id, reply_channel, reply_to, author, origin, worker_id,
			depth, cron, once_at, zone, next_at, created, text, second_hand, deliver_to)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM schedules), $2, (SELECT private_to FROM threads WHERE id = $3), $3,
			$4, $5, $6, $7, $8, $9, $10, $11, $12, $13, now_ms(), $14, $15, $16)`,
		s.ID, s.Name, s.ThreadID, s.replyTo.Channel, s.replyTo.To, s.Author, s.origin, s.Worker, s.depth,
		s.Cron, onceAt, s.Zone, due(s.Next), s.Text, s.SecondHand, s.DeliverTo)
}

// due is the stored form of a time, in which zero means never.
func due(t time.Time) int64 { return max(t.UnixMilli(), 0) }

// Get returns a schedule that has runs to come, if the viewer may see it.
func Get(r store.Reader, viewer store.Viewer, id string) (Schedule, error) {
	s, err := store.One(r, scan, `SELECT `+columns+` FROM schedules s WHERE s.id = $1 AND s.next_at > 0 AND s.private_to IN ('', $2)`,
		record.Storable(id), viewer)
	return s, store.Found(id, err)
}

// List returns a page of what [Get] would, oldest first.
func List(r store.Reader, viewer store.Viewer, span store.Span) (record.Page[Schedule], error) {
	return store.Paged(r, span, scan, `SELECT s.seq, `+columns+` FROM schedules s
		WHERE s.seq > $1 AND s.next_at > 0 AND s.private_to IN ('', $3) ORDER BY s.seq LIMIT $2`, viewer)
}

// Cancel ends a schedule, and returns it as it was.
func Cancel(tx *store.Tx, viewer store.Viewer, id string) (Schedule, error) {
	s, err := Get(tx, viewer, id)
	if err != nil {
		return s, err
	}
	if s.Name != "" {
		return s, record.Conflict("%s is [schedules.%s] in the configuration; take it out there, and restart", s.ID, s.Name)
	}
	return s, end(tx, s.ID)
}

func end(tx *store.Tx, id string) error {
	return tx.Exec(`UPDATE schedules SET next_at = 0, text = '' WHERE id = $1`, id)
}

// Forget ends the schedules that come from a forgotten Trigger, Thread or Worker.
func Forget(tx *store.Tx, id string) error {
	return tx.Exec(`UPDATE schedules SET next_at = 0, text = '' WHERE next_at > 0 AND $1 IN (origin, thread_id, worker_id)`, id)
}

// Seclude makes the schedules of a room's Threads private to it.
func Seclude(tx *store.Tx, room string) error {
	return tx.Exec(`UPDATE schedules SET private_to = $1 WHERE private_to = '' AND thread_id IN `+store.RoomThreads, room)
}
