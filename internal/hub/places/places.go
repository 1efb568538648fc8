// Package places is where Earshot can speak without having been asked there.
//
// [Named] finds a place of the configuration, [Place.Allow] decides whether an
// agent's words may go there, and [Place.Post] stores and queues them. Package
// post has the agents' tool, and carries reports on to their deliver_to.
package places

import (
	"cmp"
	"fmt"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/access"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Place is one of the configuration's, or a Thread that stands in for one.
type Place struct {
	Name string
	config.Target
	// Reader is the person or the room that alone reads it. It is empty for the team, and for people outside it.
	Reader string
	// threadID is set if it was named by that.
	threadID string
	// tracker says that it has no name to go by: a wish for it asks for an issue.
	tracker bool
}

// Named returns the place that a person or a model means by a text.
func Named(r store.Reader, cfg *config.Config, text string) (Place, error) {
	if name := cfg.PlaceNamed(text); name != "" {
		return Get(r, cfg, name)
	}
	known := "none is set up: the owner can add one under [places]"
	if names := cfg.PlaceNames(); len(names) > 0 {
		known = "use one of: " + record.Line(strings.Join(names, ", "), 1000)
	}
	if _, listed := cfg.People[text]; listed {
		return Place{}, record.Invalid("%s has no direct messages or mail that Earshot can write to; as for places, %s", text, known)
	}
	return Place{}, record.Invalid("there is no place %q; %s", record.Line(text, 60), known)
}

// Get returns a place by the name that [Named] once gave.
func Get(r store.Reader, cfg *config.Config, name string) (Place, error) {
	section, ok := cfg.Place(name)
	if !ok {
		return Place{}, record.Invalid("the configuration no longer has the place %s; add it under [places] again", name)
	}
	p := Place{Name: name, Target: section.Target, Reader: personAt(cfg, section.Target)}
	if p.PrivateIf == "" {
		return p, nil
	}
	private, err := store.Setting(r, store.CursorPrefix+p.PrivateIf)
	if private != "" {
		p.Reader = store.RoomPrefix + p.Key
	}
	return p, err
}

// personAt returns the trusted person whom a target reaches, if it reaches one alone.
func personAt(cfg *config.Config, t config.Target) string {
	if !t.Direct {
		return ""
	}
	person, _ := access.NewDirectory(config.NewLive(cfg)).Find(t.To.Channel, t.Name)
	return person.Name
}

// OfThread returns a Thread as a place. Its address is that of its issue or pull
// request, or else where a trusted sender there was last to be answered. One
// that has nothing but a post stands for that post's place.
func OfThread(r store.Reader, cfg *config.Config, channels []config.Channel, viewer store.Viewer, id string) (Place, error) {
	thread, err := store.Visible(r, viewer, record.ThreadPrefix, id, store.Thread)
	if err != nil {
		return Place{}, err
	}
	p := Place{Name: thread.ID, Reader: thread.PrivateTo, threadID: thread.ID}
	source, item, _ := strings.Cut(thread.Key, ":")
	for _, channel := range channels {
		if target, err := channel.Locate(cfg, item); channel.Name == source && err == nil && target.Public {
			p.Target = target
			return p, nil
		}
	}
	if p.Public = thread.Repo != ""; p.Public && thread.General {
		return p, nil // its events have nothing in common but the repository
	}
	err = store.Scan(r, []any{&p.To.Channel, &p.To.To}, `SELECT reply_channel, reply_to FROM triggers
		WHERE thread_id = $1 AND reply_channel <> '' AND NOT outside AND source = reply_channel ORDER BY seq DESC LIMIT 1`, thread.ID)
	if err != nil || p.To.Channel != "" {
		return p, err
	}
	opened, err := store.Optional[string](r, `SELECT place FROM outbox WHERE thread_id = $1 AND place <> '' LIMIT 1`, thread.ID)
	if err != nil || opened == "" {
		return p, err
	}
	return Get(r, cfg, opened)
}

// Post stores a message in a Thread of the place, and queues it. Its words are
// from a matter that is private to someone, or to nobody.
func (p Place) Post(tx *store.Tx, m outbox.Message, privateTo string) (record.Trigger, error) {
	m.To = p.To
	if m.SecondHand {
		// Agents are shown summaries unasked.
		m.Summary = "from an agent that has read outside data; recall it for its words"
	}
	if m.ThreadID = p.threadID; m.ThreadID != "" {
		return outbox.Post(tx, m)
	}
	thread, err := p.thread(tx, m, privateTo)
	if err != nil {
		return record.Trigger{}, err
	}
	// Answers go to the Worker that spoke, unless that would take them to other readers.
	if fresh := !p.Public && !p.Running; fresh && record.WorkerPrefix.Names(m.Author) {
		w, err := crew.Get(tx, m.Author)
		if err == nil && !w.State.Final() && w.PrivateTo == thread.PrivateTo {
			err = crew.Own(tx, w, thread.ID)
		}
		if err != nil {
			return record.Trigger{}, err
		}
	}
	m.ThreadID, m.Place = thread.ID, p.Name
	return outbox.Post(tx, m)
}

// Repeat posts the words of a stored Trigger again, linked to it so that they are forgotten with it.
func (p Place) Repeat(tx *store.Tx, originalID string, m outbox.Message, privateTo string) error {
	repeated, err := p.Post(tx, m, privateTo)
	if err != nil {
		return err
	}
	return store.AddLinks(tx, repeated.ID, store.Repeats, originalID)
}

// thread returns the Thread for a new post. In a channel or by mail, each post begins a topic.
func (p Place) thread(tx *store.Tx, m outbox.Message, privateTo string) (record.Thread, error) {
	wish := record.Thread{Title: "Posted to " + p.Name, PrivateTo: p.Reader, General: p.Running}
	if p.Direct {
		// What goes to someone who is not listed keeps the readers that it had.
		wish.PrivateTo = cmp.Or(p.Reader, privateTo)
	}
	switch {
	case p.Running && p.Reader != "":
		wish.Key, wish.Title = store.PrivateKey(p.Reader, p.Key), "Direct messages on "+p.To.Channel
	case p.Public:
		// Only the code host can say whose an issue is, so a post does not make its Thread.
		if heardOf, err := store.ThreadByKey(tx, p.Key); heardOf.ID != "" || err != nil {
			return heardOf, err
		}
		wish.Key = p.Key + ":posts"
	default:
		wish.Key = store.PrivateKey(wish.PrivateTo, p.Key+":post:"+record.ThreadPrefix.New())
		wish.Title += ": " + m.Line(tx)
	}
	if thread, err := store.ThreadByKey(tx, wish.Key); thread.ID != "" || err != nil {
		return thread, err
	}
	return store.CreateThread(tx, wish)
}

// maxListed keeps a large team's names out of every request. They work all the same.
const maxListed = 30

// Listing tells a model of the places and who reads each. It is empty if there are none.
func Listing(cfg *config.Config) string {
	var lines, people []string
	for _, name := range cfg.PlaceNames() {
		if place, ok := cfg.Places[name]; ok {
			lines = append(lines, record.Line(fmt.Sprintf("- %s (%s) %s", name, readers(cfg, place.Target), place.Description), 400))
		} else {
			people = append(people, name)
		}
	}
	if len(people) > maxListed {
		people = append(people[:maxListed], "…")
	}
	if len(people) > 0 {
		lines = append(lines, "- a person, in private: "+strings.Join(people, ", "))
	}
	if len(lines) == 0 {
		return ""
	}
	return "Places:\n" + strings.Join(lines, "\n")
}

func readers(cfg *config.Config, t config.Target) string {
	switch person := personAt(cfg, t); {
	case person != "":
		return person + " alone"
	case t.Public:
		return t.Name + ", maybe public"
	case t.Direct:
		return t.To.Channel + " to someone who is not listed"
	}
	return "all in a " + t.To.Channel + " channel"
}
