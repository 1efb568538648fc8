package watch

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

//go:embed router.md
var forRouter string

//go:embed worker.md
var forWorker string

const (
	day = 24 * time.Hour
	// How long a watch lasts: unless it says, if it repeats, and at most.
	defaultLife, repeatingLife, maxLife = 30 * day, 90 * day, 366 * day

	maxText, maxTask, maxFilter = 2000, 8 << 10, 100
)

type arguments struct {
	Trigger   string   `json:"trigger,omitempty" doc:"The trg_ that asks."`
	Kinds     []string `json:"kinds,omitempty"`
	Thread    string   `json:"thread,omitempty" doc:"What to watch: thr_ ID, PR 2, URL."`
	Repo      string   `json:"repo,omitempty" doc:"owner/name, to watch all of it."`
	Text      string   `json:"text,omitempty" doc:"To tell the asker then. The event and link are added."`
	Task      string   `json:"task,omitempty" doc:"To start then."`
	Repeat    bool     `json:"repeat,omitempty" doc:"Fire every time."`
	Branch    string   `json:"branch,omitempty"`
	Label     string   `json:"label,omitempty"`
	Expires   string   `json:"expires,omitempty" doc:"48h, 7d. Default 30d; with repeat 90d."`
	DeliverTo string   `json:"deliver_to,omitempty" doc:"A place; or here, to keep a repeating task's reports off the issue."`
	Cancel    string   `json:"cancel,omitempty" doc:"A wch_ ID."`
	List      bool     `json:"list,omitempty"`
}

// RouterTool lets the Router keep watches for people.
func (k *Keeper) RouterTool() agent.Tool { return agent.NewTool("watch", forRouter, k.use) }

// WorkerTool lets a Worker wait for an event, too.
func (k *Keeper) WorkerTool() agent.Tool {
	return agent.Rare("wait for a merge, release or CI", agent.NewTool("watch", forWorker, k.use))
}

func (k *Keeper) use(ctx context.Context, call *agent.Call, args arguments) (agent.Result, error) {
	// A Worker has a say in its own watches alone.
	own := ""
	if call.Agent.IsWorker() {
		own = call.Agent.ID
	}
	switch {
	case args.Cancel != "":
		return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
			return cancelFor(tx, call, own, strings.TrimSpace(args.Cancel))
		})
	case len(args.Kinds) == 0 && (args.List || args.Text+args.Task+args.Thread+args.Repo == ""):
		listed, err := Section(k.DB.Read(ctx), call.Agent.Viewer, own)
		return agent.Result{Text: cmp.Or(strings.Join(listed.Lines, "\n"), "No watch waits.")}, err
	}
	return k.set(ctx, call, args)
}

func cancelFor(tx *store.Tx, call *agent.Call, own, id string) (agent.Result, error) {
	w, err := cancellable(tx, call.Agent.Viewer, id)
	if err != nil {
		return agent.Result{}, err
	}
	if own != "" && w.Worker != own {
		return agent.Result{}, record.Forbidden("%s is not yours; a person can ask the Router to cancel it", id)
	}
	asking, err := store.Exists(tx, `SELECT 1 FROM triggers WHERE thread_id = $2 AND id IN `+mailbox.PendingFor, call.Agent.ID, w.ThreadID)
	if err != nil || w.Worker == own && (asking || own != "") {
		// The agent's own answer says so there.
		return agent.Result{Text: "Cancelled " + id + "."}, cmp.Or(err, end(tx, w, Cancelled))
	}
	w.byRouter = true
	told := "Cancelled " + id + ". That has been said in " + w.ThreadID + ", where it was asked for."
	return agent.Result{Text: told}, giveUp(tx, w, Cancelled, "it was cancelled.")
}

func (k *Keeper) set(ctx context.Context, call *agent.Call, args arguments) (agent.Result, error) {
	r := k.DB.Read(ctx)
	w, life, err := parse(args)
	if err != nil {
		return agent.Result{}, err
	}
	current, err := w.askedBy(r, call, strings.TrimSpace(args.Trigger))
	if err != nil {
		return agent.Result{}, err
	}
	asked, err := store.Thread(r, w.ThreadID)
	if err != nil {
		return agent.Result{}, err
	}
	if w.Target, err = k.named(r, call.Agent.Viewer, args, asked); err != nil {
		return agent.Result{}, err
	}
	w.Branch, w.Label = record.Line(args.Branch, maxFilter), record.Line(args.Label, maxFilter)
	if w.DeliverTo, err = k.placeFor(r, call, w, strings.TrimSpace(args.DeliverTo)); err != nil {
		return agent.Result{}, err
	}
	doubt, err := k.aim(r, &w, asked)
	if err != nil {
		return agent.Result{}, err
	}
	now, err := k.lookUp(ctx, &w)
	if err != nil {
		return agent.Result{}, err
	}
	doubt = sentences(doubt, now.doubt)
	// A marked agent speaks without approval only where it is being asked.
	if !current {
		if err := call.NeedApproval(ctx, fmt.Sprintf("Watch for %s, and then in %s %s", w.Awaits(), w.ThreadID, w.Does())); err != nil {
			return agent.Result{}, err
		}
	}
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		text, err := k.commit(tx, call, w, life, now, doubt)
		return agent.Result{Text: text}, err
	})
}

func (k *Keeper) placeFor(r store.Reader, call *agent.Call, w Watch, name string) (string, error) {
	if strings.EqualFold(name, here) || name == w.ThreadID {
		return here, nil
	}
	return places.Chosen(r, k.Intake.Config.Now(), call.Agent, call.Step, name)
}

// parse checks the arguments that need no look-up.
func parse(args arguments) (w Watch, life time.Duration, err error) {
	w = Watch{Text: record.Storable(strings.TrimSpace(args.Text)), Task: record.Storable(strings.TrimSpace(args.Task)), Repeat: args.Repeat}
	if len(w.Text) > maxText || len(w.Task) > maxTask {
		return w, 0, record.Invalid("text has at most %d bytes, and task %d; name IDs instead of quoting", maxText, maxTask)
	}
	if w.Kinds, err = parseKinds(args.Kinds); err != nil {
		return w, 0, err
	}
	expires := strings.TrimSpace(args.Expires)
	if expires == "" && w.Repeat {
		return w, repeatingLife, nil
	} else if expires == "" {
		return w, defaultLife, nil
	}
	life, _ = time.ParseDuration(expires) // A fault leaves it zero.
	count := strings.TrimRightFunc(expires, unicode.IsLetter)
	inDays := slices.Contains([]string{"", "d", "day", "days"}, expires[len(count):])
	if days, err := strconv.ParseInt(strings.TrimSpace(count), 10, 16); err == nil && inDays {
		life = time.Duration(days) * day
	}
	if life <= 0 || life > maxLife {
		return w, 0, record.Invalid(`write "expires" like "48h" or "7d", up to "%dd"; no watch lasts for ever`, maxLife/day)
	}
	return w, life, nil
}

// askedBy fills in who asks for a watch, and where. It reports whether the agent could speak there now anyway.
func (w *Watch) askedBy(r store.Reader, call *agent.Call, id string) (current bool, err error) {
	var known bool
	if id = record.Storable(id); call.Agent.IsWorker() {
		worker, err := crew.Get(r, call.Agent.ID)
		if err != nil {
			return false, err
		}
		if w.ThreadID, w.replyTo, err = crew.LastAsked(r, worker); err != nil {
			return false, err
		}
		id, w.Worker, current = cmp.Or(id, worker.Origin), worker.ID, true
		given, err := crew.Given(r, worker.ID)
		if err != nil {
			return false, err
		}
		known = slices.Contains(given, id)
	} else if known, err = mailbox.Woke(r, call.Agent.ID, id); err != nil {
		return false, err
	}
	// No stranger's Trigger gets this far, and nor does one in public for a private Router.
	if !known {
		return false, record.Invalid(`watch needs "trigger": the ID of the Trigger under "New" that asks for it`)
	}
	t, err := store.Visible(r, call.Agent.Viewer, record.TriggerPrefix, id, store.Trigger)
	if err != nil {
		return false, err
	}
	// Else one watch's Worker could set the next, for ever.
	if (w.Task != "" || w.Repeat) && (t.Outside || t.Kind != record.KindMessage && t.Kind != crew.KindSchedule) {
		return false, record.Forbidden(`only a person can ask for a watch with "task" or "repeat", and %s is no person's message`, id)
	}
	if w.origin, w.Author, w.privateTo = t.ID, t.Sender(), string(call.Agent.Viewer); current {
		return true, nil
	}
	w.ThreadID, w.replyTo = t.ThreadID, t.ReplyTo
	subjects, err := mailbox.Subjects(r, call.Agent.ID, call.Step)
	return slices.Contains(subjects, id), err
}

// commit stores a watch, or acts at once on what has happened already. It returns what the agent is told.
func (k *Keeper) commit(tx *store.Tx, call *agent.Call, w Watch, life time.Duration, now standing, doubt string) (string, error) {
	past, err := w.past(tx, now)
	if err != nil {
		return "", err
	}
	if err := w.narrow(); err != nil {
		return "", err
	}
	fact := w.fact(past)
	if past.Outside && !is(fact, byWriter) && w.Task != "" || w.Repeat {
		fact = ""
	}
	if why := w.overtaken(past); why != "" && fact == "" {
		return "", record.Conflict("not set, as it can no longer happen; tell the asker. %s", why)
	}
	if fact != "" && w.Worker != "" && past.Unread != "" {
		return "Not set, as no more can be found out. " + headline(fact, past), nil
	} else if fact != "" && w.Worker != "" {
		return "Not set, as it has happened already, so go on now. " + headline(fact, past), nil
	}
	if w.SecondHand, err = agent.Exposed(tx, call.Step); err != nil {
		return "", err
	}
	clock, err := store.Now(tx)
	if err != nil {
		return "", err
	}
	w.Text, w.Task, w.Branch, w.Label = tx.Redact(w.Text), tx.Redact(w.Task), tx.Redact(w.Branch), tx.Redact(w.Label)
	w.Expires = clock.Add(life)
	if w, err = add(tx, w); err != nil {
		return "", err
	}
	if w.byRouter = w.Worker == ""; fact != "" {
		return k.fireAtOnce(tx, w, headline(fact, past), past)
	}
	last, err := w.lastRelease(tx)
	if err != nil {
		return "", err
	}
	// An agent often writes its reply beside this call, so code tells the asker what they must know.
	told, comments := "Give the asker that end date.", w.Task != "" && w.worksInPlace() && k.Hosts().Serving(w.source, w.Repo) != nil
	if caveats := sentences(w.caveats(comments), doubt); caveats != "" {
		notice := fmt.Sprintf("I am watching for %s until %s (%s). %s", w.Awaits(), w.Expires.Format(time.DateOnly), w.ID, caveats)
		told, err = "Already sent to the asker, so do not repeat it: "+strconv.Quote(notice), w.say(tx, record.KindNotice, notice)
	}
	return sentences(w.terms(comments), last, told), err
}

func sentences(some ...string) string {
	return strings.Join(slices.DeleteFunc(some, func(s string) bool { return s == "" }), " ")
}

func (k *Keeper) fireAtOnce(tx *store.Tx, w Watch, news string, past intake.Sighting) (string, error) {
	done := "The asker has been told, so do not repeat it."
	if past.Unread == "" {
		news = "That has happened already: " + news
	}
	if w.place() != "" && !w.holdsBack(past) {
		done = w.whither() + " Tell the asker."
	}
	if w.Task != "" && past.Unread != "" {
		done = "Its task was held back, so do not start it unless the asker says so. " + done
	} else if w.Task != "" {
		done = "Its task has been started now, so do not start another; tell the asker."
	}
	_, err := k.fire(tx, w, news, past)
	return news + "\n" + done, err
}

// terms tells an agent what it has set. Comments says that its reports are posted on the code host.
func (w Watch) terms(comments bool) string {
	text := fmt.Sprintf("Set %s: %s, until %s.", w.ID, w.Awaits(), window.Clock(w.Expires))
	switch {
	case w.Worker != "" && w.Text+w.Task == "":
		text += " It wakes you, even after your report. To rest until then, `wait`."
	case w.Worker != "" && !w.Repeat:
		text += " It outlasts your report. If you `wait` instead, it wakes you."
	case comments:
		text += ` If reports are not to be posted on issues and pull requests, cancel it and set it with deliver_to "here".`
	}
	return sentences(text, w.whither())
}

// whither tells an agent of a watch's place, if it has one.
func (w Watch) whither() string {
	switch {
	case w.place() == "":
		return ""
	case w.SecondHand:
		return "Its words go to " + w.place() + " only if a person approves of each, as you have read outside content."
	}
	return "Its words go to " + w.place() + "."
}

// caveats are what would surprise the asker of a watch that does more than say something once.
func (w Watch) caveats(comments bool) (text string) {
	if w.Task == "" && !w.Repeat || !slices.ContainsFunc(w.Kinds, func(name record.Kind) bool { return !is(name, byWriter) }) {
		return ""
	}
	if comments {
		text = "Each report comes here, and goes on the issue or pull request too."
	}
	return sentences(text, fmt.Sprintf("I do not act on events from people who are not trusted, and only tell you of them, "+
		"%d times a day at most.", maxStrangers))
}
