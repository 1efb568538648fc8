package search

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"
	"time"
	"unicode/utf8"

	"earshot/internal/digest"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// An audience is the steps that one provider made since its name has stood for its present host. That an agent was
// shown a record's ID proves nothing, so a document is compared with those steps, and only what is in them is sent.
type audience struct {
	provider string
	since    int64
}

func audienceOf(r store.Reader, e *model.Embedding) (audience, error) {
	if !e.ByDefault {
		return audience{}, nil
	}
	homes, err := loadHomes(r)
	home, known := homes[providerOf(e.Name)]
	if known && home.Host != store.Fingerprint(e.Host) {
		// The move could not be noted, or another hub has this name for another host.
		home.Since = math.MaxInt64
	}
	return audience{providerOf(e.Name), home.Since}, err
}

// key differs whenever the vectors must be made again.
func (a audience) key(e *model.Embedding) string {
	return fmt.Sprint(e.Name, " ", e.ByDefault, " ", a.since)
}

func (a audience) includes(s sighting) bool {
	return providerOf(s.model) == a.provider && s.created >= a.since
}

// A home is where a provider's name has led since some time.
type home struct {
	Host  string `json:"host"`
	Since int64  `json:"since"`
}

const homesSetting = "provider hosts"

func loadHomes(r store.Reader) (map[string]home, error) {
	homes := map[string]home{}
	stored, err := store.Setting(r, homesSetting)
	if stored == "" || err != nil {
		return homes, err
	}
	return homes, json.Unmarshal([]byte(stored), &homes)
}

// NoteHosts records where each provider is, as a step has only its name. What was shown
// to a local server must not count as seen once that name is given to a hosted one.
func NoteHosts(ctx context.Context, db *store.DB, hosts map[string]string) error {
	return db.Write(ctx, func(tx *store.Tx) error {
		before, err := loadHomes(tx)
		if err != nil {
			return err
		}
		now, err := store.Now(tx)
		if err != nil {
			return err
		}
		homes := maps.Clone(before)
		for name, host := range hosts {
			if last, known := before[name]; !known {
				homes[name] = home{Host: store.Fingerprint(host)}
			} else if last.Host != store.Fingerprint(host) {
				homes[name] = home{store.Fingerprint(host), now.UnixMilli() + 1}
			}
		}
		stored, err := json.Marshal(homes)
		if err != nil || maps.Equal(homes, before) {
			return err
		}
		return store.SaveSetting(tx, homesSetting, string(stored))
	})
}

// A sighting is a step, and the one before it in its conversation, if there is one.
type sighting struct {
	id, agent, model, previous string
	created                    int64
}

const sightingColumns = `s.id, s.agent_id, s.model, s.created,
	COALESCE((SELECT p.id FROM steps p WHERE p.conversation_id = s.conversation_id AND p.seq = s.seq - 1), '')`

var scanSighting = store.Fields(func(s *sighting) []any { return []any{&s.id, &s.agent, &s.model, &s.created, &s.previous} })

// text returns what was new in the step's request, and its answer, flattened. The results
// of its own calls are not among that: only a later step, if there is one, sends them.
func (s sighting) text(r store.Reader) (string, error) {
	step, err := agent.Step(r, s.id)
	if err != nil {
		return "", err
	}
	parts := append(written(step), step.Input, step.Opening)
	if s.previous != "" {
		previous, err := agent.Step(r, s.previous)
		if err != nil {
			return "", err
		}
		for _, call := range previous.Calls {
			parts = append(parts, call.Result)
		}
		parts = append(parts, written(previous)...)
	}
	return oneLine(apart + flatten(strings.Join(parts, apart)) + apart), nil
}

// apart keeps a match from running on into the next text. No document has a NUL.
const apart = "\n\x00\n"

// written returns an answer's text, and each text among the arguments of its calls.
func written(step window.Step) []string {
	texts := []string{step.Answer.Text}
	for _, call := range step.Answer.Calls {
		texts = slices.AppendSeq(texts, digest.Strings(strings.NewReader(call.Arguments)))
	}
	return texts
}

const (
	// byAgent is the kinds of Trigger whose words a model wrote.
	byAgent = `('reply', 'report', 'task', 'part_progress', 'part_report')`
	// maySee passes over the documents d for which [audience.evidence] would find no step.
	maySee = `(EXISTS (SELECT 1 FROM shown h WHERE h.record_id = d.record_id)
		OR NOT EXISTS (SELECT 1 FROM triggers t WHERE t.id = d.record_id AND t.kind NOT IN ` + byAgent + `))`

	// A document is compared with so many steps that named it, and so many that may have written it.
	mostShowing, mostWriting = 6, 4
	// writingTime is the longest that a call is taken to run before it stores what a model wrote.
	writingTime = 10 * time.Minute
)

// evidence returns the text of the steps that are likeliest to hold a document's.
func (a audience) evidence(r store.Reader, d document) (string, error) {
	// The sum keeps the planner from going through all steps by time.
	const ours = `SELECT ` + sightingColumns + ` FROM steps s WHERE NOT s.forgotten AND s.created + 0 >= $1
		AND substr(s.model, 1, length($2)) = $2 AND `
	var steps []sighting
	find := func(where string, args ...any) error {
		found, err := store.All(r, scanSighting, ours+where, append([]any{a.since, a.provider + "/"}, args...)...)
		steps = append(steps, found...)
		return err
	}
	// An ID in a call's result is noted for the step that made the call, and sent with the next.
	err := find(`s.id IN (SELECT step_id FROM shown WHERE record_id = $3
			UNION SELECT n.id FROM shown h JOIN steps o ON o.id = h.step_id JOIN calls c ON c.step_id = o.id
			JOIN steps n ON n.conversation_id = o.conversation_id AND n.seq = o.seq + 1 WHERE h.record_id = $3
			UNION SELECT id FROM steps WHERE agent_id = $3 AND seq = 1)
		ORDER BY EXISTS (SELECT 1 FROM steps p JOIN calls c ON c.step_id = p.id WHERE p.conversation_id = s.conversation_id
			AND p.seq = s.seq - 1 AND substr(c.result, 1, length($3)) = $3) DESC, s.created LIMIT $4`, d.id, mostShowing)
	if err != nil {
		return "", err
	}
	heard, err := store.Exists(r, `SELECT 1 FROM triggers WHERE id = $1 AND kind NOT IN `+byAgent, d.id)
	if err != nil {
		return "", err
	}
	if at := d.created.UnixMilli(); !heard {
		err := errors.Join(
			find(`s.created BETWEEN $3 AND $4 ORDER BY s.created DESC LIMIT $5`, at-writingTime.Milliseconds(), at, mostWriting),
			// Other agents may have made many steps while a Worker's call ran.
			find(`s.agent_id = $3 AND s.created <= $4 ORDER BY s.seq DESC LIMIT 1`, d.author, at))
		if err != nil {
			return "", err
		}
	}
	var all strings.Builder
	for i, step := range steps {
		if slices.Index(steps, step) < i {
			continue
		}
		text, err := step.text(r)
		if err != nil {
			return "", err
		}
		all.WriteString(text)
	}
	return all.String(), nil
}

// flatten takes out what differs between a text and its quotation: quote marks, indents and empty lines.
func flatten(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if words := slices.DeleteFunc(strings.Fields(line), func(word string) bool { return word == ">" }); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n")
}

func oneLine(text string) string { return strings.ReplaceAll(text, "\n", " ") }

const (
	// shortestRun is the fewest bytes that are not in a step by chance.
	shortestRun = 20
	// mostLines is how many of a document's lines are looked for.
	mostLines = 200
	// mostBytes is as much as embedTokens can hold.
	mostBytes = 4 * embedTokens
)

// seenPart returns the runs of text that begin a line of it and are also in seen, which is flattened to one line.
func seenPart(text, seen string) string {
	rest, size := flatten(record.Head(text, headRoom)), 0
	var runs []string
	for tries := 0; rest != "" && tries < mostLines && size < mostBytes; tries++ {
		run := seenStart(record.Head(rest, mostBytes), seen)
		line, _, _ := strings.Cut(rest, "\n")
		// A short message is known by being there as a whole.
		if run == "" && tries == 0 && len(line) < shortestRun && strings.Contains(seen, " "+line+" ") {
			run = line
		}
		if run != "" && !slices.Contains(runs, run) {
			runs, size = append(runs, run), size+len(run)
		}
		_, rest, _ = strings.Cut(rest[len(run):], "\n")
	}
	return strings.Join(runs, "\n")
}

// seenStart returns as much of the start of text as is in seen, or nothing if that is little.
func seenStart(text, seen string) string {
	flat := oneLine(text)
	if len(flat) < shortestRun || !strings.Contains(seen, flat[:shortestRun]) {
		return ""
	}
	n := sort.Search(len(flat), func(n int) bool { return !strings.Contains(seen, flat[:n+1]) })
	for n > 0 && n < len(text) && !canCut(text, n) {
		n--
	}
	// The next line may begin as seen goes on by chance, or be there in another place.
	if last := strings.LastIndexByte(text[:n], '\n'); last > 0 && n < len(text) && text[n] != '\n' && n-last <= shortestRun {
		n = last
	}
	return strings.TrimSpace(text[:n])
}

// canCut reports whether no character or ASCII word spans a position.
func canCut(text string, at int) bool {
	inWord := func(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }
	return utf8.RuneStart(text[at]) && (!inWord(text[at-1]) || !inWord(text[at]))
}
