package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// Memory is what a channel has learned about a repository, kept by the hub.
// Its first failure sticks, so that a run of calls needs one check of Err.
type Memory struct {
	ctx    context.Context
	hub    channel.Hub
	source string
	repo   string
	// Err is the first failure of the store.
	Err error
}

// NewMemory returns the memory of one repository, for handling one event under ctx.
func NewMemory(ctx context.Context, hub channel.Hub, source, repo string) *Memory {
	return &Memory{ctx: ctx, hub: hub, source: source, repo: strings.ToLower(repo)}
}

// Key makes a name global: for a Thread, an event or a wake-up.
func (m *Memory) Key(format string, args ...any) string {
	return m.source + ":" + m.repo + fmt.Sprintf(format, args...)
}

func (m *Memory) place(topic string, subject any) string {
	return fmt.Sprintf("%s/v1/%s/%s/%v", m.source, topic, m.repo, subject)
}

// Load fills value with what was saved on a topic and subject, if anything was.
func (m *Memory) Load(topic string, subject, value any) {
	var saved string
	if m.Err == nil {
		saved, m.Err = m.hub.Load(m.ctx, m.place(topic, subject))
	}
	if m.Err == nil && saved != "" {
		m.Err = json.Unmarshal([]byte(saved), value)
	}
}

// Save keeps value as JSON.
func (m *Memory) Save(topic string, subject, value any) {
	var encoded []byte
	if m.Err == nil {
		encoded, m.Err = json.Marshal(value)
	}
	if m.Err == nil {
		m.Err = m.hub.Save(m.ctx, m.place(topic, subject), string(encoded))
	}
}

// Is reports whether true was saved on a topic and subject.
func (m *Memory) Is(topic string, subject any) (is bool) {
	m.Load(topic, subject, &is)
	return is
}

// Seen reports whether an event with this key is stored.
func (m *Memory) Seen(key string) (seen bool) {
	if m.Err == nil {
		seen, m.Err = m.hub.Seen(m.ctx, m.source, key)
	}
	return seen
}

// Knows reports whether a Thread has this key.
func (m *Memory) Knows(threadKey string) (known bool) {
	if m.Err == nil {
		known, m.Err = m.hub.Knows(m.ctx, threadKey)
	}
	return known
}

// Trusts reports whether configuration lists a handle.
func (m *Memory) Trusts(handle string) bool { return m.hub.Trusts(m.source, handle) }

// Submit stores an event, unless it was worked out from a failed memory.
func (m *Memory) Submit(event channel.Event) (channel.Receipt, error) {
	if m.Err != nil {
		return channel.Receipt{}, m.Err
	}
	event.Source, event.Summary = m.source, Headline(event.Summary, "")
	// A payload repeats the description and code of what it is about, which
	// must not be stored as a trusted person's words.
	if wrote := event.Thread.Author; event.Trust == channel.ByAuthor && wrote != "" && !m.Trusts(wrote) && m.Trusts(event.Author) {
		event.Body = nil
	}
	return m.hub.Submit(m.ctx, event)
}

// WakeKey joins the events of one failed job. Those that only sum up a run name
// no job, and pass 0: they share a key with the commit's first failed job.
func (m *Memory) WakeKey(sha string, job int64) string {
	var first int64
	m.Load("first-failure", sha, &first)
	if first == 0 && job != 0 {
		m.Save("first-failure", sha, job)
	} else if job != 0 && job != first {
		return m.Key("@%s/failure/%d", sha, job)
	}
	return m.Key("@%s/failure", sha)
}

// Unknown stands for a person whom the service did not name. No login has this form.
const Unknown = "(unknown)"

// Writers are the people who have had a hand in a pull request.
type Writers struct {
	Author string `json:"author,omitempty"`
	// Fork owns the repository that the branch is in, if that is another one.
	Fork string `json:"fork,omitempty"`
	// Pusher is the last to push, other than Earshot.
	Pusher string `json:"pusher,omitempty"`
	// Ours says that Earshot opened it.
	Ours bool `json:"ours,omitempty"`
}

// Writers returns who is known to have written a pull request, after update,
// if there is one, has added to that.
func (m *Memory) Writers(number int, update func(*Writers)) Writers {
	var known Writers
	m.Load("writers", number, &known)
	if before := known; update != nil {
		if update(&known); known != before {
			m.Save("writers", number, known)
		}
	}
	return known
}

// Responsible returns the handle whose trust a pull request's code gets: a
// stranger if any had a hand in it, or else its author. It is empty if nobody
// is known, and for Earshot's own work under a login that is not listed.
func (m *Memory) Responsible(w Writers) string {
	if w.Ours && !m.Trusts(w.Author) {
		w.Author = ""
	}
	for _, handle := range []string{w.Author, w.Fork, w.Pusher} {
		if handle != "" && !m.Trusts(handle) {
			return handle
		}
	}
	if w.Ours && w.Author == "" {
		return w.Pusher
	}
	return w.Author
}

// SetTrust gives a CI result the trust of the pull request's writers.
func (m *Memory) SetTrust(event *channel.Event, w Writers) {
	switch who := m.Responsible(w); {
	case who != "" && !m.Trusts(who):
		event.Author, event.Trust = who, channel.ByAuthor
	case w.Ours:
		event.Trust = channel.Trusted
	}
}

// SafeTitle returns a title for the summary of what actor did, unless that would
// put a stranger's words in a trusted person's mouth.
func (m *Memory) SafeTitle(title, writer, actor string) string {
	if writer != "" && !m.Trusts(writer) && m.Trusts(actor) {
		return ""
	}
	return title
}

// Claim returns the Thread keys that a pull request takes over with its head.
// Anyone can open one from a fork at one of the repository's own commits, which
// must not draw that commit's results away.
func (m *Memory) Claim(sha string, fork bool) []string {
	own := m.Is("own-commit", sha)
	if !fork && !own {
		m.Save("own-commit", sha, true)
	}
	if fork && own || m.Is("on-default", sha) {
		return nil
	}
	if !m.Is("claimed", sha) {
		m.Save("claimed", sha, true)
	}
	return []string{m.Key("@%s", sha)}
}

// ExpectPush notes that Earshot is about to push a commit. Whatever account and
// branch the push uses, it is then not taken for a person's, which would end the work.
func (m *Memory) ExpectPush(sha string) error {
	m.Save("our-push", sha, true)
	return m.Err
}

// WePushed reports whether [Memory.ExpectPush] was told of a commit.
func (m *Memory) WePushed(sha string) bool { return m.Is("our-push", sha) }

// AwaitsPass reports whether a watch waits for CI to pass in the repository.
func (m *Memory) AwaitsPass() bool {
	awaited, err := m.hub.Awaits(context.WithoutCancel(m.ctx), m.repo, record.KindCIPassed)
	m.Err = cmp.Or(m.Err, err)
	return awaited
}

// OnDefault turns a commit's Thread into that of the default branch at that
// commit. It stays apart from a pull request that had the commit first, as one
// does that is merged by fast-forward: that one is closed, and this is news.
func (m *Memory) OnDefault(thread *channel.Thread, branch string) {
	thread.Branch, thread.Ref = branch, "refs/heads/"+branch
	if m.Is("claimed", thread.Head) {
		thread.Key += "/default"
	}
}

// Login returns our own login, which is current if that is known, and
// otherwise the last one that was.
func (m *Memory) Login(current string) (login string) {
	if m.Load("login", "", &login); current != "" && current != login {
		m.Save("login", "", current)
		return current
	}
	return login
}
