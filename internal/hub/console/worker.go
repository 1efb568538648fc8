package console

import (
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/approvals"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Bounds on a Worker's page.
const (
	workerSteps, workerJobs = 20, 15
	workerMarks             = 200
	tailJobs, tailLines     = 3, 12
	tailBytes               = 4 << 10
	diffLines, diffLineSize = 3000, 500
)

type workerView struct {
	task
	Report    *entry
	Approvals []approvals.Approval
	// Steps are newest first, and Earlier is the position to ask for more.
	Steps    []turn
	Earlier  int64
	Tails    []jobTail
	Timeline timeline
	Graph    graph
}

// A jobTail is a running job and its last lines.
type jobTail struct {
	record.Job
	Log textPage
}

func workerPage(v *visit, id string) (_ view, err error) {
	var w workerView
	if w.task, err = taskOf(v.r, id); err != nil {
		return view{}, err
	}
	w.Graph, err = graphOf(v, id)
	err = errors.Join(err, w.loadReport(v), w.loadApprovals(v), w.loadSteps(v), w.loadJobs(v))
	return view{Template: "worker", Title: w.Task, Section: "work", Page: w}, err
}

func (w *workerView) loadReport(v *visit) error {
	detail, err := crew.Detail(v.r, w.Worker)
	if err != nil || detail.Report == nil {
		return err
	}
	t, err := store.Trigger(v.r, detail.Report.ID)
	if err != nil {
		return err
	}
	report, err := entryOf(v, t, len(t.Text))
	w.Report = &report
	return err
}

func (w *workerView) loadApprovals(v *visit) error {
	pending, err := approvals.List(v.r, v.who, approvals.Pending, store.Span{})
	w.Approvals = slices.DeleteFunc(pending.Items, func(a approvals.Approval) bool { return a.WorkerID != w.ID })
	return err
}

func (w *workerView) loadSteps(v *visit) (err error) {
	w.Steps, err = turns(v, `WHERE agent_id = $1 AND seq < $2 AND private_to IN ('', $4) ORDER BY seq DESC LIMIT $3`,
		w.ID, v.number("before", math.MaxInt64), workerSteps, v.viewer)
	if n := len(w.Steps); n > 0 && w.Steps[n-1].Seq > 1 {
		w.Earlier = w.Steps[n-1].Seq
	}
	return err
}

func (w *workerView) loadJobs(v *visit) error {
	ids, err := store.Column[string](v.r, `SELECT id FROM jobs j WHERE worker_id = $1 AND NOT forgotten
		ORDER BY `+jobs.IsLive+` DESC, seq DESC LIMIT $2`, w.ID, workerJobs)
	if err != nil {
		return err
	}
	latest, err := loadAll(v.r, ids, jobs.Get)
	if err != nil {
		return err
	}
	slices.SortStableFunc(latest, func(a, b record.Job) int { return a.Created.Compare(b.Created) })
	for _, job := range latest {
		if !job.Status.Ended() && len(w.Tails) < tailJobs {
			tail, err := readBack(jobs.Log(v.r, job), job.Output, tailBytes, tailLines)
			if err != nil {
				return err
			}
			tail.ID = job.ID
			w.Tails = append(w.Tails, jobTail{job, tail})
		}
	}
	return w.Timeline.load(v, w.Worker, latest)
}

// A timeline sets a Worker's jobs against its messages and model calls.
// Positions are percentages of the time from Start to End.
type timeline struct {
	Start, End      time.Time
	Messages, Steps []mark
	Jobs            []jobBar
}

type mark struct {
	ID, Label string
	Ours      bool
	X         float64
	at        time.Time
}

type jobBar struct {
	record.Job
	X, Width float64
}

func (t *timeline) load(v *visit, w record.Worker, latest []record.Job) (err error) {
	scan := store.Fields(func(m *mark) []any { return []any{&m.ID, &m.Label, &m.Ours, store.Time(&m.at)} })
	t.Messages, err = store.All(v.r, scan, `SELECT t.id, t.summary, FALSE, t.created
			FROM (SELECT trigger_id FROM mailbox WHERE agent_id = $1 AND wake ORDER BY seq DESC LIMIT $2) m
			JOIN triggers t ON t.id = m.trigger_id WHERE t.source <> 'earshot' AND t.private_to IN ('', $4)
		UNION ALL SELECT id, summary, TRUE, created
			FROM (SELECT id, summary, created, author, source, kind FROM triggers WHERE thread_id = $3 ORDER BY seq DESC LIMIT $2) t
			WHERE author = $1 AND source = 'earshot' AND kind IN ('reply', 'report')`, w.ID, workerMarks, w.ThreadID, v.viewer)
	if err != nil {
		return err
	}
	t.Steps, err = store.All(v.r, scan, `SELECT id, model, TRUE, created FROM steps WHERE agent_id = $1 ORDER BY seq DESC LIMIT $2`,
		w.ID, workerMarks)
	if t.Start, t.End = w.Created, w.Updated; w.State.Live() {
		t.End = time.Now()
	}
	for _, marks := range [][]mark{t.Messages, t.Steps} {
		for i := range marks {
			marks[i].X = t.place(marks[i].at)
		}
	}
	for _, job := range latest {
		from, to := runTime(job)
		// Even the quickest job gets a sliver, within the picture.
		x := min(t.place(from), 99)
		t.Jobs = append(t.Jobs, jobBar{job, x, max(t.place(to)-x, 1)})
	}
	return err
}

func (t *timeline) place(at time.Time) float64 {
	return min(max(percent(at.Sub(t.Start), t.End.Sub(t.Start)), 0), 100)
}

func workPage(v *visit) (view, error) {
	var page struct {
		Workers []task
		Jobs    []record.Job
		OfJobs  bool
		Earlier int64
	}
	table, last := "workers", ""
	if page.OfJobs = v.FormValue("show") == "jobs"; page.OfJobs {
		table = "jobs"
	}
	ids, err := store.Column[string](v.r, `SELECT id FROM `+table+` WHERE seq < $1 AND NOT forgotten AND private_to IN ('', $2)
		ORDER BY seq DESC LIMIT $3`, v.number("before", math.MaxInt64), v.viewer, listLength)
	if err != nil {
		return view{}, err
	}
	if page.OfJobs {
		page.Jobs, err = loadAll(v.r, ids, jobs.Get)
	} else {
		page.Workers, err = loadAll(v.r, ids, taskOf)
	}
	if err != nil {
		return view{}, err
	}
	if len(ids) == listLength {
		last = ids[listLength-1]
	}
	page.Earlier, err = store.Optional[int64](v.r, `SELECT seq FROM `+table+` WHERE id = $1 AND seq > 1`, last)
	return view{Template: "work", Title: "Work", Section: "work", Page: page}, err
}

type diffFile struct {
	Name           string
	Added, Removed int
	Lines          []diffLine
}

type diffLine struct{ Class, Text string }

func diffPage(v *visit) (_ view, err error) {
	var page struct {
		task
		Files []diffFile
		Cut   bool
		// Commit is the one that is shown, and so the only one that may be applied.
		Commit string
	}
	id := v.PathValue("id")
	if err := store.CheckKind(v.r, v.viewer, record.WorkerPrefix, id); err != nil {
		return view{}, err
	}
	patch, err := get[link.Patch](v, "/workers/"+id+"/diff")
	if err != nil {
		return view{}, err
	}
	page.Commit = patch.Commit
	page.Files, page.Cut = splitDiff(patch.Diff)
	page.task, err = taskOf(v.r, id)
	return view{Template: "diff", Title: "Changes", Section: "work", Still: true, Page: page}, err
}

// splitDiff returns the first lines of a patch by file, and whether any are left out.
func splitDiff(patch string) (files []diffFile, cut bool) {
	inHunk, shown := false, 0
	for line := range strings.Lines(patch) {
		if shown++; shown > diffLines {
			return files, true
		}
		line = strings.TrimRight(line, "\r\n")
		if header, ok := strings.CutPrefix(line, "diff --git "); ok {
			name := strings.TrimPrefix(header[strings.LastIndex(header, " b/")+1:], "b/")
			files, inHunk = append(files, diffFile{Name: name}), false
			continue
		} else if len(files) == 0 {
			files = append(files, diffFile{})
		}
		file, class := &files[len(files)-1], ""
		switch {
		case strings.HasPrefix(line, "@@"):
			inHunk, class = true, "hunk"
		case !inHunk && (strings.HasPrefix(line, "index ") || strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ")):
			continue
		case !inHunk:
			class = "hunk"
		case strings.HasPrefix(line, "+"):
			file.Added, class = file.Added+1, "added"
		case strings.HasPrefix(line, "-"):
			file.Removed, class = file.Removed+1, "removed"
		}
		cut = cut || len(line) > diffLineSize
		file.Lines = append(file.Lines, diffLine{class, record.Printable(clip(line, diffLineSize))})
	}
	return files, cut
}
