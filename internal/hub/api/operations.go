package api

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"earshot/internal/hub/ops/metrics"
	"earshot/internal/hub/store"
)

const readyTimeout = 3 * time.Second

// AddOperations adds /readyz and /metrics.
func (s *Server) AddOperations(draining func() bool, m *metrics.Metrics) {
	// A load balancer has no token, so this tells nothing but the state.
	s.open.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		switch err := s.DB.Check(ctx); {
		case draining():
			WriteError(w, newProblem(http.StatusServiceUnavailable, "this hub is stopping"))
		case errors.Is(err, store.ErrNewer):
			WriteError(w, newProblem(http.StatusServiceUnavailable, "a newer Earshot has migrated the database; upgrade this hub"))
		case err != nil:
			WriteError(w, store.ErrUnavailable)
		default:
			writeOK(w, map[string]string{"status": "ready"})
		}
	})
	s.handleRaw(op{route: "GET /metrics", summary: "Get figures for Prometheus", scopes: canRead}, metrics.ContentType,
		func(w http.ResponseWriter, r *http.Request) error {
			var text bytes.Buffer
			if err := m.Write(r.Context(), &text); err != nil {
				return err
			}
			_, _ = text.WriteTo(w)
			return nil
		})
}
