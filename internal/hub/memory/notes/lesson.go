package notes

import (
	"slices"
	"strings"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/record"
)

// isLesson tells what a Worker found out from what a person told it.
func (w *wish) isLesson() (bool, error) {
	if !w.call.Agent.IsWorker() {
		return false, nil
	}
	if old, err := Get(w.tx, w.Viewer, w.Replaces); old.IsLesson() || err != nil && !record.Refused(err) {
		return true, err
	}
	if slices.ContainsFunc(w.Cites, record.JobPrefix.Names) {
		return !slices.ContainsFunc(w.messages, w.quotesRule), nil
	}
	if len(w.messages) > 0 || w.Replaces != "" {
		return false, nil
	}
	// With nobody's words to rest on, it is a lesson that lacks its job, if there could be one.
	own, err := jobs.Of(w.tx, w.Author)
	return len(own) > 0 || slices.ContainsFunc(w.Cites, record.CallPrefix.Names), err
}

// quotesRule reports whether the quote is a person's ruling. A model may as well put there its task, or a line of the job's output.
func (w *wish) quotesRule(message record.Trigger) bool {
	said, found := around(sentencesOf(message.Text), wordsOf(w.quote))
	return found && (w.Replaces != "" || (lasting + ",always,never,whenever").in(slices.Concat(said.lead, said.words)))
}

// learn saves, corrects or retires a lesson.
func (w *wish) learn() (string, error) {
	worker, err := crew.Get(w.tx, w.Author)
	if err != nil {
		return "", err
	}
	if w.Scope, err = scopeOf(w.tx, worker); err != nil {
		return "", err
	}
	old, err := w.check(w.tx)
	if err != nil {
		return "", err
	}
	if err := w.weighEvidence(); err != nil {
		return "", err
	}
	switch {
	case w.Outside:
		w.Doubt = untrusted
	case old.Person != "":
		w.Doubt = old.Person + " wrote " + old.ID
	}
	if w.Replaces == "" {
		if answer, err := w.fold(); answer != "" || err != nil {
			return answer, err
		}
	}
	lesson, _, err := w.keep("say it in your report")
	switch {
	case lesson.State == record.NoteProposed:
		return w.waits(lesson), err
	case w.Ends:
		return "The lesson " + w.Replaces + " is retired.", err
	case w.Replaces != "":
		return "Saved as the lesson " + lesson.ID + ", in place of " + w.Replaces + ".", err
	}
	return "Saved as the lesson " + lesson.ID + ", for later Workers in this workspace.", err
}

// weighEvidence refuses a lesson that cites no job which has run to its end in this workspace. It puts that job first.
func (w *wish) weighEvidence() error {
	proof, fault := "", "it cites no job"
	for _, id := range w.Cites {
		if !record.JobPrefix.Names(id) {
			continue
		}
		job, err := jobs.Get(w.tx, id)
		if err != nil {
			return err
		}
		here, err := w.ranHere(job)
		switch w.Outside = w.Outside || job.Outside; {
		case err != nil:
			return err
		case !here:
			fault = id + " was not run by a Worker in this workspace"
		case !job.Status.Ended():
			fault = id + " has not ended"
		case !hasRun(job):
			fault = id + " never ran"
		case proof == "":
			proof = id
		}
	}
	if proof == "" {
		return w.askForJob(fault)
	}
	w.Cites = append([]string{proof}, slices.DeleteFunc(slices.Clone(w.Cites), func(id string) bool { return id == proof })...)
	return nil
}

func hasRun(job record.Job) bool {
	return job.Status == record.JobDone || job.Reason == record.ReasonExit || job.Status.Ended() && job.Started != nil
}

func (w *wish) ranHere(job record.Job) (bool, error) {
	if job.WorkerID == "" || job.WorkerID == w.Author {
		return job.WorkerID != "", nil
	}
	other, err := crew.Get(w.tx, job.WorkerID)
	if err != nil {
		return false, err
	}
	scope, err := scopeOf(w.tx, other)
	if record.Refused(err) {
		return false, nil
	}
	return w.Scope.holds(scope.key()), err
}

// askForJob is the refusal that names the Worker's latest jobs, so that its next try can be right.
func (w *wish) askForJob(fault string) error {
	ids, err := jobs.Of(w.tx, w.Author)
	if err != nil {
		return err
	}
	var latest []string
	for _, id := range slices.Backward(ids[max(len(ids)-3, 0):]) {
		job, err := jobs.Get(w.tx, id)
		if err != nil {
			return err
		}
		if hasRun(job) && !job.Forgotten {
			latest = append(latest, id+" ("+string(job.Status)+": "+record.Line(job.Command, 60)+")")
		}
	}
	if len(latest) == 0 {
		return record.Invalid("nothing was saved: %s. Run a command that shows it, and put its job_id in cites", fault)
	}
	return record.Invalid("nothing was saved: %s. Put in cites the job_id of the command that shows it. Your latest: %s",
		fault, strings.Join(latest, ", "))
}

// fold keeps near-identical lessons from piling up. It answers for a draft that adds
// nothing to one, and has a draft that says the same and more take that one's place.
func (w *wish) fold() (answer string, err error) {
	text, err := clean(w.tx, w.Text, true)
	if err != nil {
		return "", err
	}
	known, err := w.Scope.lessons(w.tx, w.Viewer, record.NoteActive)
	if err != nil {
		return "", err
	}
	own := gistOf(text)
	for _, lesson := range known {
		other, alike := gistOf(lesson.Text), lesson.PrivateTo == w.PrivateTo
		if own.within(other) {
			if alike && !w.Outside { // it was needed again, so it counts as recent
				err = w.tx.Exec(`UPDATE notes SET updated = now_ms() WHERE id = $1`, lesson.ID)
			}
			return "Known already as " + lesson.ID + ": " + lesson.Text + "\nIf that is wrong, name it in replaces.", err
		}
		if alike && w.Replaces == "" && lesson.Person == "" && other.within(own) {
			w.Replaces = lesson.ID
		}
	}
	if w.Doubt == "" {
		return "", nil
	}
	proposed, err := w.Scope.lessons(w.tx, w.Viewer, record.NoteProposed)
	if i := slices.IndexFunc(proposed, func(lesson record.Note) bool { return own.within(gistOf(lesson.Text)) }); i >= 0 {
		return proposed[i].ID + " says the same, and waits for the owner.", err
	}
	return "", err
}
