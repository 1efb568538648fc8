package api

import (
	"errors"
	"io"
	"net/http"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

func (s *Server) receiveHook(w http.ResponseWriter, r *http.Request) {
	answer, err := s.takeDelivery(w, r)
	if err != nil {
		WriteError(w, err)
		return
	}
	// Slack accepts no other 2xx than this one.
	writeOK(w, answer)
}

func (s *Server) takeDelivery(w http.ResponseWriter, r *http.Request) (any, error) {
	hook := channel.As[channel.Hook](&s.Intake.Channels, r.PathValue("name"))
	if hook == nil {
		return nil, newProblem(http.StatusNotFound, "no hook is named %q; add it to the configuration", record.Line(r.PathValue("name"), 60))
	}
	if r.ContentLength > MaxEvent {
		return nil, tooLarge()
	}
	// Anyone can reach a hook, so a slow sender must not hold its connection for ever.
	deadline := http.NewResponseController(w)
	_ = deadline.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxEvent))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge()
	} else if err != nil {
		return nil, newProblem(http.StatusBadRequest, "the body did not arrive whole: %v", err)
	}
	_ = deadline.SetReadDeadline(time.Time{})
	return hook.Receive(r.Context(), r.Header, body)
}
