package api

import (
	"context"
	"io"
	"net/http"
	"strconv"

	"earshot/internal/hub/access"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A JobReceipt answers a start.
type JobReceipt struct {
	ID     string           `json:"job_id"`
	Status record.JobStatus `json:"status"`
}

// A JobResult is an ended job with the lines that explain it.
type JobResult struct {
	record.Job
	Excerpt string `json:"excerpt"`
}

// A StopReceipt says that a stop was requested, and where the job stands.
type StopReceipt struct {
	ID     string           `json:"job_id"`
	Status record.JobStatus `json:"job_status"`
}

type startedJob struct {
	Location string `header:"Location"`
	Body     JobReceipt
}

func (s *Server) addJobs() {
	read := needs(access.Read, access.Jobs)
	handleFully(s, op{route: "POST /jobs", summary: "Start a job", scopes: canRunJobs, status: http.StatusAccepted}, s.startJob)
	handle(s, op{route: "GET /jobs", summary: "List jobs, oldest first", scopes: read}, s.listJobs)
	handle(s, op{route: "GET /jobs/{id}", summary: "Get a job's status", scopes: read}, s.job)
	handle(s, op{route: "GET /jobs/{id}/result", summary: "Get an ended job's result", scopes: read}, s.jobResult)
	handle(s, op{route: "GET /jobs/{id}/output", summary: "Read a job's output as text", scopes: read}, s.jobOutput)
	s.handleRaw(op{route: "GET /jobs/{id}/log", summary: "Get a job's output byte for byte", scopes: read},
		"application/octet-stream", s.jobLog)
	handle(s, op{route: "DELETE /jobs/{id}", summary: "Ask for a job to be stopped", scopes: canRunJobs, status: http.StatusAccepted},
		changing(s, stopJob))
}

func (s *Server) startJob(ctx context.Context, in *struct {
	Keyed
	Body jobs.Order
}) (*startedJob, error) {
	if in.key() == "" {
		return nil, newProblem(http.StatusBadRequest,
			"send an Idempotency-Key header: any name, new for each fresh run, and the same when you retry")
	}
	job, err := store.Write(ctx, s.DB, func(tx *store.Tx) (record.Job, error) {
		return jobs.StartFor(tx, access.From(ctx), in.key(), in.Body)
	})
	return &startedJob{"/jobs/" + job.ID, JobReceipt{job.ID, job.Status}}, err
}

func (s *Server) listJobs(ctx context.Context, in *struct {
	Paging
	Recent int `query:"recent" minimum:"1" doc:"Only the jobs that have not ended, and this many of the newest."`
}) (record.Page[record.Job], error) {
	if in.Recent > 0 {
		return jobs.Recent(s.DB.Read(ctx), viewer(ctx), in.Recent, in.span())
	}
	return jobs.List(s.DB.Read(ctx), viewer(ctx), in.span())
}

func (s *Server) job(ctx context.Context, in *ByID) (record.Job, error) {
	return store.Visible(s.DB.Read(ctx), viewer(ctx), record.JobPrefix, in.ID, jobs.Get)
}

func (s *Server) jobResult(ctx context.Context, in *ByID) (JobResult, error) {
	job, err := s.job(ctx, in)
	if err == nil && !job.Status.Ended() {
		err = jobConflict(job, "has no result yet; /jobs/"+job.ID+"/output has what it has printed so far")
	}
	return JobResult{job, job.Excerpt}, err
}

func (s *Server) jobOutput(ctx context.Context, in *struct {
	ByID
	Cursor string `query:"cursor" doc:"An earlier answer's next_cursor."`
}) (record.Output, error) {
	job, err := s.job(ctx, &in.ByID)
	if err != nil {
		return record.Output{}, err
	}
	return jobs.ReadOutput(s.DB.Read(ctx), job, in.Cursor, jobs.MaxOutputPage)
}

func (s *Server) jobLog(w http.ResponseWriter, r *http.Request) error {
	job, err := s.job(r.Context(), &ByID{r.PathValue("id")})
	if err != nil {
		return err
	}
	log := jobs.Log(s.DB.Read(r.Context()), job)
	markShrunk(w, job.Shrunk)
	// Once the answer has begun, a failure can only cut it short, which the length gives away.
	w.Header().Set("Content-Length", strconv.FormatInt(log.Size(), 10))
	_, _ = io.CopyBuffer(struct{ io.Writer }{w}, log, make([]byte, jobs.MaxOutputPage))
	return nil
}

func stopJob(tx *store.Tx, who store.Viewer, id string) (StopReceipt, error) {
	if err := store.CheckKind(tx, who, record.JobPrefix, id); err != nil {
		return StopReceipt{}, err
	}
	job, asked, err := jobs.Stop(tx, id)
	switch {
	case err != nil || asked:
		return StopReceipt{job.ID, job.Status}, err
	case job.Status.Ended():
		return StopReceipt{}, jobConflict(job, "cannot be stopped any more")
	}
	return StopReceipt{}, jobConflict(job, "is being stopped already")
}

func jobConflict(job record.Job, consequence string) *Problem {
	problem := newProblem(http.StatusConflict, "%s is %s and %s", job.ID, job.Status, consequence)
	problem.JobStatus = job.Status
	return problem
}
