package places

import (
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/access"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// maxMessages is how many of the latest messages in a matter are read for a person's wish.
const maxMessages = 50

// Holds reports whether the place has no readers beyond those of something that is private to someone, or to nobody.
func (p Place) Holds(privateTo string) bool { return privateTo == "" || privateTo == p.Reader }

// Chosen returns the name of the place that an agent gives as a deliver_to, if it gives one and may.
func Chosen(r store.Reader, cfg *config.Config, a mailbox.Agent, stepID, text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", nil
	}
	place, err := Named(r, cfg, text)
	if err != nil {
		return "", err
	}
	return place.Name, place.Allow(r, cfg, a, stepID)
}

// Allow refuses to take an agent's words to more readers than its matter has, unless
// a person in that matter has named the place. What the model says of that counts for nothing.
func (p Place) Allow(r store.Reader, cfg *config.Config, a mailbox.Agent, stepID string) error {
	if p.Holds(string(a.Viewer)) && !p.Public {
		return nil
	}
	said, err := messagesOf(r, a, stepID)
	if err != nil {
		return err
	}
	why := "this conversation is private, and " + p.Name + " has other readers"
	if a.Viewer == "" {
		if talk, err := p.hasTeamTalk(r, a, said); !talk || err != nil {
			return err
		}
		why = "this began in the team's own talk, and people outside the team may read " + p.Name
	}
	people := access.NewDirectory(config.NewLive(cfg))
	for _, t := range said {
		if wanted, decided, err := p.wishIn(r, people, t); wanted || err != nil {
			return err
		} else if decided {
			break
		}
	}
	name := p.Name
	if !p.Public {
		name = "#" + name
	}
	return record.Forbidden(`not sent: %s. Nobody here has asked for that by name. Ask them: "Shall I send this to %s?", `+
		"and try again if they answer with a plain yes or that name", why, name)
}

// hasTeamTalk reports whether a shared matter has words from a chat channel that the place's readers have not seen.
func (p Place) hasTeamTalk(r store.Reader, a mailbox.Agent, said []record.Trigger) (bool, error) {
	pull, err := crew.PullOf(r, a.ID)
	if err != nil || p.threadID != "" && p.threadID == pull.ThreadID {
		return false, err
	}
	for _, t := range said {
		if thread, err := store.Thread(r, t.ThreadID); err != nil || thread.Repo == "" && t.ReplyTo.Channel != "" {
			return true, err
		}
	}
	return false, nil
}

// messagesOf returns what trusted people have said in an agent's matter, latest first. A Worker's is [crew.Given].
// A Router's is the Triggers of its step, and what a report or an approval among them goes back to.
func messagesOf(r store.Reader, a mailbox.Agent, stepID string) (said []record.Trigger, err error) {
	var subjects []string
	if a.IsWorker() {
		subjects, err = crew.Given(r, a.ID)
	} else {
		subjects, err = mailbox.Subjects(r, a.ID, stepID)
	}
	if err != nil {
		return nil, err
	}
	for _, id := range subjects[max(len(subjects)-maxMessages, 0):] {
		found, err := store.All(r, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t WHERE t.id IN (
				SELECT id FROM triggers WHERE id = $1
				UNION SELECT l.to_id FROM triggers o JOIN links l ON l.from_id = o.id AND l.relation = $2 WHERE o.id = $1 AND o.kind = $3
				UNION SELECT l.to_id FROM triggers o JOIN links l ON l.from_id = o.author AND l.relation = $4 WHERE o.id = $1 AND o.kind = $5)
			AND t.kind = $6 AND t.private_to = $7 AND NOT t.outside AND NOT t.second_hand AND NOT t.forgotten`,
			id, store.Answers, crew.KindApproval, store.Given, record.KindReport, record.KindMessage, a.Viewer)
		if err != nil {
			return nil, err
		}
		said = append(said, found...)
	}
	slices.SortStableFunc(said, func(a, b record.Trigger) int { return b.Time.Compare(a.Time) })
	return said, nil
}

// wishIn reports whether a message wants words to go to the place, and whether it speaks of that at all.
func (p Place) wishIn(r store.Reader, people *access.Directory, t record.Trigger) (wanted, decided bool, _ error) {
	if wanted, decided = p.namedIn(t.Text); decided {
		return wanted, true, nil
	}
	// What is sent to one of a room's speakers reaches nobody new.
	if speaker, ok := people.Find(t.Source, t.Author); ok && speaker.Name == p.Reader {
		return true, true, nil
	}
	if !crew.IsPlainYes(t.Text, t.Author) {
		return false, false, nil
	}
	question, err := store.Optional[string](r, `SELECT text FROM triggers WHERE thread_id = $1 AND source = $2 AND kind IN ($3, $4)
		AND seq < $5 AND seq > (SELECT COALESCE(MAX(seq), 0) FROM triggers WHERE thread_id = $1 AND seq < $5 AND kind = $6 AND NOT outside)
		ORDER BY seq DESC LIMIT 1`, t.ThreadID, outbox.Source, record.KindReply, record.KindReport, t.Seq, record.KindMessage)
	wanted = slices.ContainsFunc(clause().FindAllString(question, -1), func(part string) bool {
		named, _ := p.namedIn(part)
		return named && strings.HasSuffix(part, "?")
	})
	return wanted, wanted, err
}

var (
	// Quoted lines and code are not the sender's own wish.
	quoted = lazy.Regexp("(?m)^\\s*>.*$|(?s:```.*?```)")
	// A dot within a word, as in an address, ends no clause.
	clause = lazy.Regexp(`(?:[^.!?;\n]|\.\S)+[.!?;]?`)
	// Where this is in doubt, the person is asked.
	denial = lazy.Regexp(`(?i)\b(?:not|no|never|nobody|nothing|without|except|instead|avoid|dont|out of|away from|keep|secret|confidential|` +
		`between us|nicht|kein\w*|pas|jamais|nunca|não|non|niet)\b|n['’]t\b`)
	// A question about a place is no wish to write there.
	inquiry = lazy.Regexp(`(?i)\b(?:what|who|why|which|how|did|was|were|has)\b.*\?$`)
	word    = lazy.Regexp(`[#@]?[\p{L}\p{N}]+`)
	number  = lazy.Regexp(`[#!](\d)`)
)

// maxNameWords is how many words one name may be spelled in, as a long address is.
const maxNameWords = 8

// namedIn reports whether a text names the place as somewhere to send to, and whether it does so with no word against it.
func (p Place) namedIn(text string) (wanted, named bool) {
	// A name may be a common word, said in passing. An ID or an address is not.
	names, exact := []string{config.Spelling(p.Name)}, []string{config.Spelling(p.Target.Name), config.Spelling(p.threadID)}
	if p.Direct {
		names = append(names, config.Spelling(p.Reader))
	}
	if at := strings.LastIndexAny(p.Target.Name, "#!"); p.Public && at >= 0 {
		for _, kind := range []string{"pr", "mr", "issue", "issues", "pull", "request", "requests"} {
			exact = append(exact, kind+p.Target.Name[at+1:])
		}
		text = number().ReplaceAllString(text, " issue $1")
	}
	for _, part := range clause().FindAllString(quoted().ReplaceAllString(text, ""), -1) {
		if inquiry().MatchString(part) {
			continue
		}
		words, files := word().FindAllString(strings.ToLower(part), -1), p.tracker && filing().MatchString(part)
		for i := range words {
			name := spelled(words[i:], names)
			if name == 0 && spelled(words[i:], exact) == 0 && !files {
				continue
			}
			if denial().MatchString(part) {
				return false, true
			}
			named = named || name == 0 || addressed(words[:i], words[i:i+name], words[i+name:])
		}
	}
	return named, named
}

// spelled returns how many of the first words make up one of the names, or 0.
func spelled(words, names []string) int {
	joined := ""
	for i, next := range words[:min(maxNameWords, len(words))] {
		if joined += strings.TrimLeft(next, "#@"); slices.Contains(names, joined) {
			return i + 1
		}
	}
	return 0
}

// addressed tells "post it in incidents" and "#incidents" from "we had three incidents".
func addressed(before, name, after []string) bool {
	const towards = " to in into on at with tell notify inform ping message dm mail email cc send let ask give show update warn alert "
	before = slices.DeleteFunc(slices.Clone(before), func(w string) bool { return w == "the" || w == "our" })
	switch {
	case strings.ContainsAny(name[0], "#@"), len(after) > 0 && after[0] == "channel":
		return true
	case len(before) == 0:
		return len(after) == 0
	}
	return strings.Contains(towards, " "+before[len(before)-1]+" ")
}
