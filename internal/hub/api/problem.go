package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

const problemType = "application/problem+json"

// A Problem is an error as RFC 9457 has it.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail" doc:"The cause and the fix."`
	// JobStatus is set when a job is not in the state that a request needs.
	JobStatus record.JobStatus `json:"job_status,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus and ContentType tell the library how to send a Problem.
func (p *Problem) GetStatus() int            { return p.Status }
func (p *Problem) ContentType(string) string { return problemType }

func newProblem(status int, format string, args ...any) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

func init() {
	huma.DefaultArrayNullable = false
	// The library's own errors would send the offending value back, however large.
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		if status == http.StatusRequestEntityTooLarge {
			return tooLarge()
		}
		var parts []string
		for _, cause := range causes[:min(len(causes), 5)] {
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				parts = append(parts, record.Line(detail.Location+": "+detail.Message, 200))
			} else if cause != nil {
				parts = append(parts, record.Line(cause.Error(), 200))
			}
		}
		if len(parts) > 0 {
			message += ": " + strings.Join(parts, "; ")
		}
		return newProblem(status, "%s", message)
	}
}

func tooLarge() *Problem {
	return newProblem(http.StatusRequestEntityTooLarge,
		"the body is too large; the limit is %d MiB for a message or a webhook, and %d MiB for anything else", MaxEvent>>20, MaxBody>>20)
}

var statuses = []struct {
	cause  error
	status int
}{
	{record.ErrNotFound, http.StatusNotFound},
	{record.ErrForgotten, http.StatusGone},
	{record.ErrInvalid, http.StatusUnprocessableEntity},
	{record.ErrConflict, http.StatusConflict},
	{record.ErrForbidden, http.StatusForbidden},
	{record.ErrTooMany, http.StatusTooManyRequests},
	{channel.ErrSignature, http.StatusUnauthorized},
	{channel.ErrMalformed, http.StatusBadRequest},
	{channel.ErrUnopened, http.StatusServiceUnavailable},
	{link.ErrAway, http.StatusServiceUnavailable},
	{store.ErrUnavailable, http.StatusServiceUnavailable},
	{context.Canceled, http.StatusServiceUnavailable},
}

// ProblemOf words an error as the API does, and logs one that the caller cannot mend.
func ProblemOf(err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	for _, known := range statuses {
		if errors.Is(err, known.cause) {
			return newProblem(known.status, "%v", err)
		}
	}
	slog.Error("a request failed", "error", err)
	return newProblem(http.StatusInternalServerError, "Earshot could not do this; its log says why. It is safe to try again.")
}

// WriteError answers a request with the [Problem] for an error.
func WriteError(w http.ResponseWriter, err error) {
	problem := ProblemOf(err)
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem)
}

func writeOK(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}

// plainProblem turns a plain-text error of net/http's own into a problem.
type plainProblem struct {
	http.ResponseWriter
	detail   string
	replaced bool
}

func (w *plainProblem) WriteHeader(status int) {
	if w.replaced = status >= http.StatusBadRequest; w.replaced {
		WriteError(w.ResponseWriter, newProblem(status, "%s", w.detail))
	} else {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *plainProblem) Write(data []byte) (int, error) {
	if w.replaced {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}
