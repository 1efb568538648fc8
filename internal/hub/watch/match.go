package watch

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Limits on firing.
const (
	// maxFirings is for one watch in an hour.
	maxFirings = 20
	// maxStrangers is how often in a day the asker is told of a stranger's event.
	maxStrangers = 5
)

// Keeps reports whether a Worker has a watch, and so outlives the end of its pull request.
func (k *Keeper) Keeps(r store.Reader, workerID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM subscriptions s WHERE s.worker_id = $1 AND `+isWaiting, workerID)
}

// Awaits reports whether any watch waits for a kind in a repository.
func (k *Keeper) Awaits(ctx context.Context, repo string, name record.Kind) (bool, error) {
	all, err := where(k.DB.Read(ctx), isWaiting+` AND LOWER(s.repo) IN ('', LOWER($1))`, repo)
	return slices.ContainsFunc(all, func(w Watch) bool { return slices.Contains(w.Kinds, name) }), err
}

// See fires the watches that an event fits. It returns a Worker that was given the event itself, if any was.
func (k *Keeper) See(tx *store.Tx, s intake.Sighting) (taker string, _ error) {
	if s.Facts = slices.DeleteFunc(slices.Clone(s.Facts), func(name record.Kind) bool { return kinds[name] == kind{} }); len(s.Facts) == 0 {
		return "", nil
	}
	near, err := where(tx, isWaiting+` AND s.expires > now_ms() AND $1 IN ('', s.private_to)
		AND (s.topic_id = $2 OR $3 <> '' AND LOWER(s.repo) IN ('', LOWER($3)))`, s.PrivateTo, s.Thread.ID, s.Thread.Repo)
	if err != nil || len(near) == 0 {
		return "", err
	}
	// Only one that is read back has its sender's name.
	if s.Trigger, err = store.Trigger(tx, s.ID); err != nil {
		return "", err
	}
	for _, w := range near {
		var took string
		err := tx.Try(func() (err error) {
			took, err = k.show(tx, w, s)
			return err
		})
		// The event is no fault of its sender's, so it is stored whatever becomes of a watch.
		if record.Refused(err) {
			slog.Warn("a watch could not fire", "watch", w.ID, "trigger", s.ID, "error", err)
			took, err = "", w.say(tx, record.KindNotice, fmt.Sprintf("%s could not act on %s: %v", w.ID, s.ID, err))
		}
		if taker = cmp.Or(taker, took); err != nil {
			return "", err
		}
	}
	return taker, nil
}

// covers reports whether a watch's target includes the one where an event is.
func (t Target) covers(at Target) bool {
	if t.Topic != "" {
		return t.Topic == at.Topic
	}
	return t.inRepo(at) && (t.Number == 0 || t.Number == at.Number && (t.Sort == "" || t.Sort == at.Sort))
}

func (t Target) inRepo(at Target) bool {
	return at.Repo != "" && (t.Repo == "" || strings.EqualFold(t.Repo, at.Repo)) && (t.source == "" || t.source == at.source)
}

// fact returns the first of an event's facts that a watch waits for, or "".
func (w Watch) fact(s intake.Sighting) record.Kind {
	at := targetOf(s.Thread)
	for _, name := range s.Facts {
		here := w.covers(at) || is(name, ofRepo) && w.Topic == "" && w.inRepo(at)
		if here && slices.Contains(w.Kinds, name) && w.passes(name, s) {
			return name
		}
	}
	return ""
}

// passes applies a watch's filters.
func (w Watch) passes(name record.Kind, s intake.Sighting) bool {
	switch {
	case w.Label != "" && ofLabel(name) && !strings.EqualFold(w.Label, s.Label):
		return false
	case w.Branch == "":
		// Every other branch is somebody's work in progress.
		return name != "push" || s.OnDefault
	case strings.HasPrefix(string(name), "pr_"):
		return config.Matches(w.Branch, s.Thread.Base) || !s.Thread.Outside && config.Matches(w.Branch, s.Branch)
	case name == "push" || ofCI(name):
		return config.Matches(w.Branch, s.Branch)
	}
	return true
}

// show has a watch deal with an event.
func (k *Keeper) show(tx *store.Tx, w Watch, s intake.Sighting) (taker string, _ error) {
	fact := w.fact(s)
	if fact != "" && !w.feedsItself(fact, s) {
		asked, err := store.Trigger(tx, w.origin)
		if err != nil {
			return "", err
		}
		if lapsed, err := k.Intake.Lapsed(tx, asked); err != nil {
			return "", err
		} else if lapsed {
			return "", giveUp(tx, w, Cancelled, "whoever asked for it is no longer trusted.")
		}
		var ended bool
		if taker, ended, err = k.meet(tx, w, fact, s); ended || err != nil {
			return taker, err
		}
	}
	if why := w.overtaken(s); why != "" {
		return taker, giveUp(tx, w, Overtaken, why)
	}
	return taker, nil
}

// feedsItself reports whether an event comes of the watch's own matter. A standing watch passes over Earshot's
// doings, and its task over the code that Workers push. Whoever asked to hear of a reply does not mean their own.
func (w Watch) feedsItself(fact record.Kind, s intake.Sighting) bool {
	ofOurCode := (fact == "pr_pushed" || ofCI(fact)) && s.Thread.Author == intake.OwnAuthor
	askersOwn := fact == record.KindMessage && s.ThreadID == w.ThreadID && s.Sender() == w.Author
	return w.Repeat && (s.Echo || w.Task != "" && ofOurCode) || askersOwn
}

// overtaken says why a watch can no longer fire, if an event has closed its target.
func (w Watch) overtaken(s intake.Sighting) string {
	i := slices.IndexFunc(s.Facts, closes)
	if i < 0 || w.Number == 0 || !s.Thread.Closed || !w.covers(targetOf(s.Thread)) || slices.ContainsFunc(w.Kinds, having(afterClose|ofRepo)) {
		return ""
	}
	// An issue that has the number of the merge request that is meant.
	if sort := w.likelySort(); sort != "" && sort != targetOf(s.Thread).Sort {
		return ""
	}
	return headline(s.Facts[i], s)
}

// meet decides what a fact that fits may do, and does it.
func (k *Keeper) meet(tx *store.Tx, w Watch, fact record.Kind, s intake.Sighting) (taker string, ended bool, _ error) {
	// What a stranger does to the very thing that is watched is still news, if all it leads to is one message.
	harmless := w.Number > 0 && !is(fact, inWords) && !w.Repeat && w.Task == "" && w.Worker == ""
	stranger := s.Outside && !is(fact, byWriter) && !harmless
	if first, err := once(tx, s, w.ID, fmt.Sprint(stranger), string(fact), identity(fact, s)); !first || err != nil {
		return "", false, err
	}
	if stranger {
		return "", false, w.tellOfStranger(tx, fact, s)
	}
	if n, err := linkedWithin(tx, w, store.FiredFor, 1); err != nil || n >= maxFirings {
		return "", false, cmp.Or(err, w.tellOfFlood(tx, s))
	}
	taker, err := k.fire(tx, w, headline(fact, s), s)
	return taker, !w.Repeat, err
}

// identity is the same for all events that report one fact. The rest are told apart by their channel.
func identity(fact record.Kind, s intake.Sighting) string {
	switch {
	case fact == merged:
		return s.Thread.ID
	case ofCI(fact):
		return cmp.Or(s.Commit, s.ID)
	case fact == "push":
		return s.Branch + " " + s.Commit
	case fact == release:
		return cmp.Or(s.URL, s.ID)
	}
	return s.ID
}

// once reports whether this is the first time for a key.
func once(tx *store.Tx, s intake.Sighting, parts ...string) (bool, error) {
	key := store.Fingerprint(append([]string{"watch"}, parts...)...)
	if earlier, err := store.Occurred(tx, key); earlier.TriggerID != "" || err != nil {
		return false, err
	}
	return true, store.MarkOccurred(tx, key, store.Occurrence{TriggerID: s.ID})
}

func linkedWithin(r store.Reader, w Watch, relation store.Relation, hours int64) (int, error) {
	return store.Value[int](r, `SELECT COUNT(*) FROM links l JOIN triggers t ON t.id = l.to_id
		WHERE l.from_id = $1 AND l.relation = $2 AND t.created > now_ms() - $3`, w.ID, relation, hours*3600000)
}

func (w Watch) tellOfStranger(tx *store.Tx, fact record.Kind, s intake.Sighting) error {
	n, err := linkedWithin(tx, w, store.ToldOf, 24)
	if err != nil || n >= maxStrangers {
		return err
	}
	text := headline(fact, s) + "\n\nThat comes from someone who is not trusted, so " + w.ID + " has not acted on it. Ask me if I should."
	if n == maxStrangers-1 {
		text += " I will tell of no more like it today."
	}
	if err := store.AddLinks(tx, w.ID, store.ToldOf, s.ID); err != nil {
		return err
	}
	return w.say(tx, record.KindNotice, text)
}

func (w Watch) tellOfFlood(tx *store.Tx, s intake.Sighting) error {
	if first, err := once(tx, s, w.ID, "flood", s.Time.UTC().Format("2006010215")); !first || err != nil {
		return err
	}
	return w.say(tx, record.KindNotice, fmt.Sprintf("%s has fired %d times within an hour, which is its limit. "+
		"It passes over %s, and any more events until that hour is up.", w.ID, maxFirings, s.ID))
}
