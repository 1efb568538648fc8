package api

import (
	"context"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/oversight/pause"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/hub/watch"
	"earshot/internal/record"
	"earshot/internal/version"
)

// Status is what is going on, at a glance.
type Status struct {
	Version     string           `json:"version"`
	RouterModel string           `json:"router_model"`
	WorkerModel string           `json:"worker_model"`
	Problem     string           `json:"problem,omitempty" doc:"What holds the Router up."`
	Paused      bool             `json:"paused"`
	Waiting     int              `json:"waiting" doc:"Triggers that the Router has yet to decide."`
	Chat        string           `json:"chat_thread,omitempty" doc:"The general conversation's Thread, once it exists."`
	Workers     []record.Worker  `json:"workers" doc:"Those that have yet to report, newest first."`
	Jobs        []record.Job     `json:"jobs" doc:"Those that have not ended, oldest first."`
	Watches     []watch.Watch    `json:"watches" doc:"Those that wait for an event, oldest first."`
	Runners     []runners.Runner `json:"runners"`
	Alerts      []outbox.Alert   `json:"alerts"`
	Store       store.Size       `json:"store" doc:"How much disk the store takes."`
	LastEvent   int64            `json:"last_event" doc:"A Last-Event-ID from which /events misses nothing after this answer."`
}

const maxAlerts = 50

func (s *Server) addStatus() {
	handle(s, op{route: "GET /status", summary: "See what is going on", scopes: canRead}, s.status)
	handle(s, op{route: "DELETE /alerts/{id}", summary: "Dismiss an alert", scopes: ownerOnly},
		s.deleting(func(tx *store.Tx, id string) error { return outbox.Dismiss(tx, record.Storable(id)) }))
}

func (s *Server) status(ctx context.Context, _ *struct{}) (status Status, err error) {
	r, who := s.DB.Read(ctx), viewer(ctx)
	status.Version = version.String()
	if status.LastEvent, err = store.LastEvent(r); err != nil {
		return status, err
	}
	if status.Waiting, status.Problem, err = mailbox.Backlog(r, mailbox.RouterID("")); err != nil {
		return status, err
	}
	if status.RouterModel, status.WorkerModel, err = s.Models(ctx); err != nil {
		status.Problem = err.Error()
	}
	if status.Paused, err = pause.InForce(r); err != nil {
		return status, err
	}
	if status.Chat, err = store.FindThread(r, store.ChatKey); err != nil {
		return status, err
	}
	if status.Workers, err = crew.Live(r, who, store.MaxLimit); err != nil {
		return status, err
	}
	if err := store.Fill(r, status.Workers, crew.Detail); err != nil {
		return status, err
	}
	if status.Jobs, err = jobs.Live(r, who); err != nil {
		return status, err
	}
	if status.Watches, err = watch.All(r, who); err != nil {
		return status, err
	}
	if status.Runners, err = runners.List(r); err != nil {
		return status, err
	}
	if status.Store, err = s.DB.Size(ctx); err != nil {
		return status, err
	}
	status.Alerts, err = outbox.Alerts(r, maxAlerts)
	return status, err
}
