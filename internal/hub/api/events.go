package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	keepAlive = 15 * time.Second
	// writeTimeout is how long a reader may take nothing before it is dropped.
	writeTimeout = time.Minute
)

func (s *Server) addEvents() {
	s.handleRaw(op{route: "GET /events", summary: "Follow Triggers, Workers and jobs", scopes: canRead},
		"text/event-stream", s.streamEvents)
}

// streamEvents reads from the store at the reader's own pace, so a slow reader
// holds up nobody and misses nothing.
func (s *Server) streamEvents(w http.ResponseWriter, req *http.Request) error {
	ctx := req.Context()
	r := s.DB.Read(ctx)
	cursor := cmp.Or(req.Header.Get("Last-Event-ID"), req.URL.Query().Get("cursor"))
	last, err := store.LastEvent(r)
	if err != nil {
		return err
	}
	cursor = cmp.Or(cursor, strconv.FormatInt(last, 10))
	if err := stillKept(r, cursor); err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	var checked time.Time
	// The stream ends on any failure, and the reader comes back with its last ID.
	_ = s.DB.Await(ctx, store.EventsTopic, func() (bool, error) {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
		if time.Since(checked) > keepAlive {
			// A token that has been revoked meanwhile ends its stream.
			if _, err := s.authenticate(req); err != nil && req.Header.Get("Authorization") != "" {
				return false, err
			}
			checked = time.Now()
			fmt.Fprint(w, ": listening\n\n")
		}
		for more := true; more; {
			page, err := store.Events(r, viewer(ctx), store.Span{Cursor: cursor})
			if err != nil {
				return false, err
			}
			if err := stillKept(r, cursor); err != nil {
				return false, err
			}
			if err := writeEvents(w, r, page.Items); err != nil {
				return false, err
			}
			cursor, more = page.NextCursor, page.HasMore
		}
		return false, control.Flush()
	})
	return nil
}

// stillKept refuses a cursor after which some events have been pruned.
func stillKept(r store.Reader, cursor string) error {
	after, err := store.ParseCursor(cursor)
	if err != nil {
		return err
	}
	oldest, err := store.Value[int64](r, `SELECT COALESCE(MIN(seq), 0) FROM events`)
	if err == nil && after < oldest-1 {
		return newProblem(http.StatusGone,
			"the events after %d are no longer all kept; read what you need afresh, and follow from last_event in /status", after)
	}
	return err
}

// writeEvents sends each record as it is now, and so only at its last mention.
func writeEvents(w io.Writer, r store.Reader, events []record.Event) error {
	last := map[string]int64{}
	for _, event := range events {
		last[event.ID] = event.Seq
	}
	for _, event := range events {
		if last[event.ID] != event.Seq {
			continue
		}
		name, value, err := subjectOf(r, event)
		if err != nil {
			return err
		}
		data, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "id: %d\nevent: %s\ndata: %s\n\n", event.Seq, name, data); err != nil {
			return err
		}
	}
	return nil
}

func subjectOf(r store.Reader, event record.Event) (name string, value any, err error) {
	switch {
	case record.TriggerPrefix.Names(event.ID):
		value, err = store.Trigger(r, event.ID)
		return "trigger", value, err
	case record.WorkerPrefix.Names(event.ID):
		value, err = detailedWorker(r, event.ID)
		return "worker", value, err
	case record.JobPrefix.Names(event.ID):
		value, err = jobs.Get(r, event.ID)
		return "job", value, err
	}
	return "changed", event, nil
}
