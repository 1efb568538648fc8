package list

import (
	"errors"
	"math"
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/store"
	"earshot/internal/hub/watch"
	"earshot/internal/record"
)

func listTriggers(f filter, q Query) (Page, error) {
	if state := word(q.State); state != "" && state != "all" {
		return Page{}, record.Invalid("a Trigger has no state; list threads or workers by state, or triggers by kind, such as pr_merged")
	}
	kinds, err := f.findKinds(q.Kind)
	if err != nil {
		return Page{}, err
	}
	return f.triggers(asStored(kinds))
}

// disguised is the facts that are stored, at times, as a Trigger of another kind: an issue that mentions Earshot is a message.
var disguised = []struct{ fact, kind, condition string }{
	{"issue_opened", "message", `t.url <> '' AND t.summary LIKE t.author || ' opened issue #%'`},
	{"pr_approved", "message", `t.url <> '' AND t.summary LIKE t.author || ' approved PR #%'`},
	{"deployment_failed", "deployment", isFailedDeployment},
}

// asStored returns the kinds that some facts are stored as, and what tells them from the others of those kinds.
func asStored(facts []string) (kinds []string, condition string) {
	var added, conditions []string
	for _, d := range disguised {
		if slices.Contains(facts, d.fact) && !slices.Contains(facts, d.kind) {
			added, conditions = append(added, d.kind), append(conditions, d.condition)
		}
	}
	if added == nil {
		return facts, ""
	}
	others := `t.kind || '' NOT IN ('` + strings.Join(added, `', '`) + `')`
	return slices.Concat(facts, slices.Compact(added)), `(` + others + ` OR ` + strings.Join(conditions, ` OR `) + `)`
}

// ownKinds are no mistake to ask for before there is any. The channels' are known to package watch.
var ownKinds = []string{"reply", "report", "notice", "job_done", "job_failed", "job_timed_out", "schedule"}

func (f filter) findKinds(given string) ([]string, error) {
	if given == "" {
		return nil, nil
	}
	stored, err := store.Column[string](f.r, `SELECT DISTINCT kind FROM trigger_counts
		WHERE hour = -1 AND n > 0 AND private_to IN ('', $1) ORDER BY 1`, f.viewer)
	if err != nil {
		return nil, err
	}
	return choose("kind of Trigger", given, stored, func(name string) (kinds []string) {
		for _, spelling := range []string{name, strings.TrimSuffix(name, "s")} {
			if slices.Contains(stored, spelling) || slices.Contains(ownKinds, spelling) {
				return onEitherHost(spelling)
			}
			for _, kind := range watch.Meanings(spelling) {
				kinds = append(kinds, onEitherHost(string(kind))...)
			}
		}
		return kinds
	})
}

// onEitherHost adds GitLab's name for what happens to a pull request, or GitHub's.
func onEitherHost(kind string) []string {
	if strings.HasPrefix(kind, "pr_") || strings.HasPrefix(kind, "mr_") {
		return []string{"mr_" + kind[3:], "pr_" + kind[3:]}
	}
	return []string{kind}
}

// triggers returns a page of those of some kinds, or of all, for which a further condition holds, if there is one.
func (f filter) triggers(kinds []string, condition string) (p Page, err error) {
	if p.Tally, err = f.keptCounts(kinds); err != nil || p.Total == 0 {
		return p, err
	}
	scans, err := f.scans(kinds, condition, p.Total)
	if err != nil {
		return p, err
	}
	if f.narrowed() || condition != "" {
		p.Tally = Tally{}
		for i := 0; i < len(scans) && !p.Over && err == nil; i++ {
			err = p.count(f.r, "t.kind", scans[i].from(f, top), maxCounted-p.Total)
		}
	}
	if err != nil {
		return p, err
	}
	found, err := f.newest(scans, f.position, f.limit+1)
	for _, t := range found {
		p.Items = append(p.Items, triggerItem(t))
	}
	return p, err
}

// newest returns the first Triggers after a position, of all scans together.
func (f filter) newest(scans []scan, after position, limit int) (found []record.Trigger, _ error) {
	for _, s := range scans {
		some, err := all(f.r, scanBrief, sql(`SELECT `+briefColumns+` ? LIMIT ?`, s.from(f, after), limit))
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	slices.SortFunc(found, func(a, b record.Trigger) int { return positionOf(b).compare(positionOf(a)) })
	return found[:min(len(found), limit)], nil
}

// briefColumns leaves out a Trigger's text, which may be a hundred times its summary.
var briefColumns = `t.id, t.thread_id, t.seq, t.kind, t.author, t.outside, t.second_hand, t.created, t.commit_sha, t.summary,
	CASE WHEN t.outside THEN '' ELSE COALESCE(` + store.NameOf("t.source", "t.author") + `, '') END`

var scanBrief = store.Fields(func(t *record.Trigger) []any {
	return []any{&t.ID, &t.ThreadID, &t.Seq, &t.Kind, &t.Author, &t.Outside, &t.SecondHand, store.Time(&t.Time),
		&t.Commit, &t.Summary, &t.Person}
})

func positionOf(t record.Trigger) position { return position{t.Time.UnixMilli(), t.Seq, t.ID} }

func triggerItem(t record.Trigger) Item {
	item := Item{ID: t.ID, ThreadID: t.ThreadID, Kind: string(t.Kind), Time: t.Time, at: positionOf(t)}
	item.Summary = strings.TrimPrefix(window.Line(t), t.ID+" "+item.Kind+" ")
	if !t.Outside {
		item.Author = record.Line(t.Sender(), 40)
		item.Summary = strings.TrimPrefix(item.Summary, "from "+item.Author+": ")
	}
	return item
}

// A scan reads Triggers t by one index.
type scan struct {
	rows clause
	// time is their time, in a form that keeps to that index.
	time string
}

// from is the scan's part of the period that lies after a position, newest first.
func (s scan) from(f filter, after position) clause {
	since, until := f.period.Millis()
	if after.time >= until {
		after = position{time: until}
	}
	return s.rows.and(s.time+` >= ? AND (`+s.time+`, t.seq, t.id) < (?, ?, ?)`, since, after.time, after.seq, after.id).
		then(` ORDER BY ` + s.time + ` DESC, t.seq DESC, t.id DESC`)
}

// few is how many Triggers are cheap enough to read for the sake of another filter.
const few = 20_000

// scans chooses the narrowest index. The period has so many Triggers of these kinds.
func (f filter) scans(kinds []string, condition string, inPeriod int) (scans []scan, err error) {
	checks := f.fits()
	if kinds != nil {
		checks = checks.and(`t.kind IN (?)`, kinds)
	}
	if checks = checked(checks); condition != "" {
		checks = checks.and(condition)
	}
	if f.byThread() {
		var threads, triggers int
		c := sql(`SELECT COUNT(*), COALESCE(SUM(last_seq), 0) FROM (SELECT h.last_seq FROM threads h WHERE ? LIMIT ?) x`, f.where(), maxCounted)
		if err := store.Scan(f.r, []any{&threads, &triggers}, c.numbered(), c.args...); err != nil {
			return nil, err
		}
		// The more of the period's Triggers are theirs, the sooner a scan by time has counted enough.
		if threads < maxCounted && triggers < inPeriod && triggers*triggers < maxCounted*inPeriod {
			rows := sql(`FROM triggers t WHERE t.thread_id IN (SELECT h.id FROM threads h WHERE ?) AND ?`, f.where(), checks)
			return []scan{{rows, `t.created + 0`}}, nil
		}
	}
	column, values := `t.kind`, kinds
	if f.authors != nil && (kinds == nil || inPeriod > few) {
		column, values = `LOWER(t.author)`, f.authors
	}
	if values == nil {
		// The index by time is partial, so that no planner takes it for a rare author or kind, which it cannot tell from a common one.
		return []scan{{sql(`FROM triggers t WHERE NOT t.forgotten AND ?`, checks), `t.created`}}, nil
	}
	// An index is in order of time only within one value.
	for _, value := range values {
		scans = append(scans, scan{sql(`FROM triggers t WHERE `+column+` = ? AND ?`, value, checks), `t.created`})
	}
	return scans, nil
}

// fits holds for the Triggers t of the author, the repository and the place.
func (f filter) fits() clause {
	c := f.sees("t")
	if f.authors != nil {
		c = c.and(`LOWER(t.author) IN (?)`, f.authors)
	}
	if f.repo != "" {
		c = c.and(`(SELECT LOWER(repo) FROM threads WHERE id = t.thread_id) = ?`, f.repo)
	}
	if f.place.text != "" {
		c = c.and(`t.thread_id IN (?)`, f.place)
	}
	return c
}

const (
	hour = 3_600_000
	// maxInHour is where counting stops in an hour that a period cuts through.
	maxInHour = 10_000
)

// keptCounts returns the period's Triggers by kind, whatever the other filters. It reads the counts that the database keeps
// of whole hours, and counts only what lies before the first and after the last.
func (f filter) keptCounts(kinds []string) (t Tally, err error) {
	kept := func(sign string, from, to int64) error {
		c := sql(`SELECT kind, `+sign+`SUM(n) FROM trigger_counts WHERE hour >= ? AND hour < ? AND private_to IN ('', ?)`, from, to, f.viewer)
		if kinds != nil {
			c = c.and(`kind IN (?)`, kinds)
		}
		return t.add(f.r, c.then(` GROUP BY 1`))
	}
	counted := func(from, to int64) error {
		if from >= to || to == math.MaxInt64 {
			return nil
		}
		c := sql(`FROM triggers t WHERE NOT t.forgotten AND t.created >= ? AND t.created < ? AND ?`, from, to, f.sees("t"))
		if kinds != nil {
			c = c.and(`t.kind IN (?)`, kinds)
		}
		return t.count(f.r, "t.kind", c, maxInHour)
	}
	since, until := f.period.Millis()
	first, last := (since+hour-1)/hour, until/hour
	switch {
	case first > last:
		err = counted(since, until)
	case since == 0:
		err = errors.Join(kept("", -1, 0), kept("-", last, math.MaxInt64), counted(last*hour, until))
	default:
		err = errors.Join(kept("", first, last), counted(since, first*hour), counted(last*hour, until))
	}
	return t, err
}
