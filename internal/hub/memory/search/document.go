package search

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A voice is who speaks in a record. All but a machine's is talk.
type voice int64

const (
	machine voice = iota
	stranger
	// colleague is a trusted person, or one of Earshot's agents.
	colleague
)

// A document is what the index knows of a record. One with no text has no place
// in it.
type document struct {
	id, threadID, privateTo, author string
	created                         time.Time
	text                            string
	// sender is a name to find it by, and title that of the topic which it opens.
	sender, title string
	voice         voice
	// seq is a Trigger's place in its Thread.
	seq int64
	// asks says that it ends in a question, which the next message is likely to answer.
	asks bool
	// unshown says that its words are given only to those who recall it.
	unshown bool

	// openLog is nil where there is none. It is not numbered if it can only be a payload.
	openLog          func() (attached, error)
	logSize          int64
	numbered, shrunk bool
}

// attached is a log, or the values of a channel's payload.
type attached struct {
	*io.SectionReader
	payload bool
}

func (d document) languages() []*language { return languagesOf(d.text+" "+d.title, d.voice) }

func (d document) fingerprint() string {
	if d.text == "" {
		return ""
	}
	return term(fmt.Sprintln(d.text, d.title, d.logSize, d.shrunk))
}

func (ix *Index) load(r store.Reader, id string) (d document, err error) {
	switch {
	case record.TriggerPrefix.Names(id):
		d, err = loadTrigger(r, id, ix.DB.CodeHosts)
	case record.WorkerPrefix.Names(id):
		d, err = loadWorker(r, id)
	case record.JobPrefix.Names(id):
		d, err = loadJob(r, id)
	case record.NotePrefix.Names(id):
		d, err = loadNote(r, id)
	}
	if d.id, d.text = id, strings.TrimSpace(d.text); record.Refused(err) {
		return document{id: id}, nil
	}
	return d, err
}

func loadTrigger(r store.Reader, id string, codeHosts []string) (document, error) {
	t, err := store.Trigger(r, id)
	// The job itself is indexed, and its end says nothing more.
	if err != nil || t.Forgotten || t.Kind.FromJob() {
		return document{}, err
	}
	text, err := store.Text(r, t)
	if err != nil {
		return document{}, err
	}
	d := document{
		threadID: t.ThreadID, privateTo: t.PrivateTo, author: t.Author, created: t.Time, voice: voiceOf(t), seq: t.Seq,
		asks: strings.HasSuffix(strings.TrimSpace(text), "?"), unshown: t.Outside || t.SecondHand,
	}
	if d.text = text; !strings.HasPrefix(record.Line(text, record.MaxSummary), strings.TrimSuffix(t.Summary, "…")) {
		d.text = t.Summary + "\n" + text
	}
	if t.Seq == 1 {
		// A topic's name may be said nowhere else.
		d.title, err = store.Value[string](r, `SELECT CASE WHEN general THEN '' ELSE title END FROM threads WHERE id = $1`, t.ThreadID)
		if err != nil {
			return document{}, err
		}
	}
	if d.voice != machine || t.Person != "" {
		d.sender = t.Sender()
	}
	// What a person wrote on a code host is all in its text. A chat's other events have a payload too.
	fromHost := slices.Contains(codeHosts, t.Source) || string(t.Kind) == t.Source+"_event"
	if t.Attached && (!fromHost || d.voice == machine) {
		d.logSize, d.shrunk, d.numbered = t.BodySize, t.Shrunk != nil, !fromHost || t.Kind == record.KindCIFailed
		d.openLog = func() (attached, error) { return openBody(r, t, fromHost) }
	}
	return d, nil
}

func voiceOf(t record.Trigger) voice {
	said := []record.Kind{record.KindMessage, record.KindReply, record.KindReport, "context", "description", "comment_edited", "pr_approved"}
	switch {
	case strings.HasSuffix(t.Author, "[bot]"):
		return machine
	case !slices.Contains(said, t.Kind) && !t.Kind.InTree() && !strings.HasSuffix(string(t.Kind), "_opened"):
		return machine
	case t.Outside:
		return stranger
	}
	return colleague
}

// openBody gives only the values of a code host's payload: the rest is the same keys and addresses each time.
func openBody(r store.Reader, t record.Trigger, fromHost bool) (attached, error) {
	body, err := store.Body(r, t)
	var payload map[string]any
	if err != nil || !fromHost || json.Unmarshal(body, &payload) != nil {
		return attached{SectionReader: io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))}, err
	}
	return attached{section(strings.Join(valuesOf(payload), "\n")), true}, nil
}

func valuesOf(value any) (values []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case []any:
		for _, item := range value {
			values = append(values, valuesOf(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !slices.ContainsFunc([]string{"url", "href", "_id", "_at"}, func(end string) bool { return strings.HasSuffix(key, end) }) {
				values = append(values, valuesOf(value[key])...)
			}
		}
	}
	return values
}

func loadWorker(r store.Reader, id string) (document, error) {
	w, err := crew.Get(r, id)
	if err != nil || w.Forgotten {
		return document{}, err
	}
	return document{
		threadID: w.ThreadID, privateTo: w.PrivateTo, author: id, created: w.Created, text: w.Task, voice: colleague, unshown: w.SecondHand,
	}, nil
}

func loadJob(r store.Reader, id string) (document, error) {
	job, err := jobs.Get(r, id)
	if err != nil || job.Forgotten {
		return document{}, err
	}
	d := document{
		threadID: job.ThreadID, author: job.WorkerID, created: job.Created, unshown: job.Outside,
		text: job.Summary + "\n" + record.Head(job.Command, 1000) + "\n" + job.Excerpt,
	}
	if job.Status.Ended() && job.Output > 0 {
		d.logSize, d.shrunk, d.numbered = job.Output, job.Shrunk != nil, true
		d.openLog = func() (attached, error) { return attached{SectionReader: jobs.Log(r, job)}, nil }
	}
	d.privateTo, err = store.Value[string](r, `SELECT private_to FROM jobs WHERE id = $1`, id)
	return d, err
}

func loadNote(r store.Reader, id string) (document, error) {
	note, err := store.Note(r, id)
	if err != nil || note.State != record.NoteActive {
		return document{}, err
	}
	return document{
		privateTo: note.PrivateTo, author: note.Author, created: note.Created, text: note.Text, voice: colleague, unshown: note.Outside,
	}, nil
}

// Seclude makes what is indexed of a room private to it.
func Seclude(tx *store.Tx, room string) error {
	return tx.Exec(`UPDATE search_docs SET private_to = $1 WHERE private_to = '' AND record_id IN `+store.RoomRecords, room)
}
