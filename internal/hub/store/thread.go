package store

import (
	"fmt"
	"strings"

	"earshot/internal/record"
)

// ChatKey is the key of the general conversation.
const ChatKey = "chat"

// TopicPrefix begins the key of a topic that was named through the API.
const TopicPrefix = "topic:"

// RoomPrefix makes a viewer of a room. No person, token or handle has a name that begins so.
const RoomPrefix = "room:"

// ThreadColumns is what [ScanThread] reads, from threads named h.
const ThreadColumns = `h.id, h.key, h.title, h.general, h.private_to, h.author, h.outside, h.repo, h.branch, h.head,
	h.ref, h.closed, h.owner, h.last_seq, h.updated, h.forgotten, h.second_hand, h.base`

// ScanThread reads [ThreadColumns]. It leaves Workers to [WithWorkers].
var ScanThread = Fields(func(t *record.Thread) []any {
	return []any{&t.ID, &t.Key, &t.Title, &t.General, &t.PrivateTo, &t.Author, &t.Outside, &t.Repo, &t.Branch, &t.Head,
		&t.Ref, &t.Closed, &t.Owner, &t.Triggers, Time(&t.Updated), &t.Forgotten, &t.SecondHand, &t.Base}
})

// Thread returns a Thread, whoever may see it.
func Thread(r Reader, id string) (record.Thread, error) {
	t, err := One(r, ScanThread, `SELECT `+ThreadColumns+` FROM threads h WHERE h.id = $1`, id)
	return t, Found(id, err)
}

// Threads returns a page of the Threads that a viewer may see, oldest first.
func Threads(r Reader, viewer Viewer, span Span) (record.Page[record.Thread], error) {
	page, err := Paged(r, span, ScanThread, `SELECT h.seq, `+ThreadColumns+` FROM threads h
		WHERE h.seq > $1 AND (h.private_to = '' OR h.private_to = $3) ORDER BY h.seq LIMIT $2`, viewer)
	if err != nil {
		return page, err
	}
	return page, Fill(r, page.Items, WithWorkers)
}

// WithWorkers fills in the Workers that follow a Thread and that all its
// readers may see.
func WithWorkers(r Reader, t record.Thread) (_ record.Thread, err error) {
	t.Workers, err = Column[string](r, `SELECT w.id FROM follows f JOIN workers w ON w.id = f.worker_id
		WHERE f.thread_id = $1 AND w.private_to IN ('', $2) ORDER BY w.seq`, t.ID, t.PrivateTo)
	return t, err
}

// FindThread returns the ID of the Thread that a key leads to, or "".
func FindThread(r Reader, key string) (string, error) {
	return Optional[string](r, `SELECT thread_id FROM thread_keys WHERE key = $1`, key)
}

// ThreadByKey returns the Thread that a key leads to, or one with no ID.
func ThreadByKey(r Reader, key string) (record.Thread, error) {
	return Maybe(r, ScanThread, `SELECT `+ThreadColumns+` FROM thread_keys k JOIN threads h ON h.id = k.thread_id WHERE k.key = $1`, key)
}

// CreateThread stores a Thread under its key. An ID that t wishes for gets a
// suffix if it is taken; without one, the ID is random.
func CreateThread(tx *Tx, t record.Thread) (record.Thread, error) {
	wish := t.ID
	for taken := 2; ; taken++ {
		if wish == "" {
			t.ID = record.ThreadPrefix.New()
		}
		created, err := tx.Changed(`INSERT INTO threads (id, seq, key, title, general, private_to, author, outside,
				repo, branch, head, ref, base, updated)
			VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM threads), $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, now_ms())
			ON CONFLICT (id) DO NOTHING`,
			t.ID, t.Key, t.Title, t.General, t.PrivateTo, t.Author, t.Outside, t.Repo, t.Branch, t.Head, t.Ref, t.Base)
		if err != nil {
			return t, err
		}
		if created {
			return t, Claim(tx, t.ID, t.Key)
		}
		t.ID = fmt.Sprintf("%s_%d", wish, taken)
	}
}

// LocalThread returns the ID of one of the hub's own Threads, such as
// [ChatKey], and makes it on first use.
func LocalThread(tx *Tx, key string) (string, error) {
	id, err := FindThread(tx, key)
	if id != "" || err != nil {
		return id, err
	}
	t, err := CreateThread(tx, record.Thread{Key: key, Title: key, General: true})
	return t.ID, err
}

// Claim makes a key lead to a Thread from now on, and links any Thread that had it.
func Claim(tx *Tx, threadID, key string) error {
	earlier, err := FindThread(tx, key)
	if err != nil || earlier == threadID {
		return err
	}
	if err := AddLinks(tx, threadID, Continues, earlier); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO thread_keys (key, thread_id) VALUES ($1, $2)
		ON CONFLICT (key) DO UPDATE SET thread_id = excluded.thread_id`, key, threadID)
}

// UpdateThread stores what has been learnt of a Thread, and remembers the head that it leaves behind.
func UpdateThread(tx *Tx, t record.Thread) error {
	err := tx.Exec(`INSERT INTO past_heads (thread_id, commit_sha) SELECT id, head FROM threads WHERE id = $1 AND head NOT IN ('', $2)
		ON CONFLICT DO NOTHING`, t.ID, t.Head)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE threads SET author = $2, outside = $3, title = $4, head = $5, branch = $6, ref = $7, closed = $8, second_hand = $9,
		base = $10 WHERE id = $1`, t.ID, t.Author, t.Outside, t.Title, t.Head, t.Branch, t.Ref, t.Closed, t.SecondHand, t.Base)
}

// WasHead reports whether a Thread has moved on from a commit.
func WasHead(r Reader, threadID, commit string) (bool, error) {
	return Exists(r, `SELECT 1 FROM past_heads WHERE thread_id = $1 AND commit_sha = $2`, threadID, commit)
}

// IsPull holds for a Thread t of a pull request or a merge request.
const IsPull = `(t.ref LIKE 'refs/pull/%' OR t.ref LIKE 'refs/merge-requests/%')`

// IsPullRef is [IsPull] for a Thread's Ref.
func IsPullRef(ref string) bool {
	return strings.HasPrefix(ref, "refs/pull/") || strings.HasPrefix(ref, "refs/merge-requests/")
}

// StrangersHeads returns the heads of the newest open pull requests by people who are not trusted.
func StrangersHeads(r Reader) ([]string, error) {
	return Column[string](r, `SELECT t.head FROM threads t WHERE t.outside AND NOT t.closed AND t.head <> '' AND `+IsPull+`
		ORDER BY t.seq DESC LIMIT 1000`)
}

// PrivateKey is the form that a channel's key takes for one person's private
// Threads. Nobody else's event can name it, so nobody else can join them.
// A room's keys are its own already.
func PrivateKey(person, key string) string {
	if person == "" || strings.HasPrefix(person, RoomPrefix) {
		return key
	}
	return fmt.Sprintf("private:%q:%s", person, key)
}

// TakeThread makes a Worker the owner of a topic that has none, if they have the same readers.
func TakeThread(tx *Tx, threadID string, w record.Worker) error {
	return tx.Exec(`UPDATE threads SET owner = $2 WHERE id = $1 AND owner = '' AND NOT general AND private_to = $3`,
		threadID, w.ID, w.PrivateTo)
}

// ReleaseThread leaves a Thread without an owner, if this Worker is that.
func ReleaseThread(tx *Tx, threadID, workerID string) error {
	return tx.Exec(`UPDATE threads SET owner = '' WHERE id = $1 AND owner = $2`, threadID, workerID)
}

// CountRound returns how often work has begun on a Trigger's Thread since a
// person last wrote there, this time included. One Trigger counts once.
func CountRound(tx *Tx, cause record.Trigger) (int, error) {
	return Value[int](tx, `UPDATE threads SET rounds = rounds + CASE WHEN round_cause = $2 THEN 0 ELSE 1 END, round_cause = $2
		WHERE id = $1 RETURNING rounds`, cause.ThreadID, cause.ID)
}

// Rounds returns the count of [CountRound].
func Rounds(r Reader, threadID string) (int, error) {
	return Value[int](r, `SELECT rounds FROM threads WHERE id = $1`, threadID)
}

// ResetRounds starts that count afresh, as a person has been heard from.
func ResetRounds(tx *Tx, threadID string) error {
	return tx.Exec(`UPDATE threads SET rounds = 0, round_cause = '' WHERE id = $1 AND rounds > 0`, threadID)
}
