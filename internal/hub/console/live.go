package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/oversight/pause"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

const (
	// pollInterval is how soon a change shows that comes with no hint.
	pollInterval = time.Second
	// minInterval is the least time between two messages, so a flood folds into few.
	minInterval = 80 * time.Millisecond
	keepAlive   = 15 * time.Second
	// writeTimeout is how long a browser may take nothing before it is dropped.
	writeTimeout = time.Minute
	maxDraft     = 8 << 10
)

// version changes when a page may have.
func version(v *visit) (string, error) {
	paused, err := pause.InForce(v.r)
	if err != nil {
		return "", err
	}
	var event, step, alerts, runners int64
	err = store.Scan(v.r, []any{&event, &step, &alerts, &runners},
		`SELECT (SELECT COALESCE(MAX(seq), 0) FROM events), (SELECT COALESCE(MAX(created), 0) FROM steps),
			(SELECT COUNT(*) FROM alerts WHERE NOT dismissed), (SELECT COUNT(*) FROM runners WHERE connected)`)
	return store.Fingerprint(fmt.Sprint(event, step, alerts, runners, paused)), err
}

// stream tells a page when to fetch itself again, and carries drafts. It holds
// no history, so a slow or returning browser needs no catching up.
func stream(w http.ResponseWriter, v *visit) error {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	s := follower{w: w, visit: v}
	for ctx := v.Context(); ; {
		changed := v.console.API.DB.Changed(store.EventsTopic)
		drafts, drafted := v.console.Drafts.Watch(v.viewer)
		// On any failure the stream ends, and the browser comes back.
		if s.tell(drafts) != nil || !sleep.For(ctx, minInterval) {
			return nil
		}
		select {
		case <-changed:
		case <-drafted:
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
}

// A follower is one browser, and what it was last told.
type follower struct {
	*visit
	w       http.ResponseWriter
	version string
	drafts  []agent.Draft
	told    time.Time
}

func (f *follower) tell(drafts []agent.Draft) error {
	now, err := version(f.visit)
	if err != nil || now == f.version && slices.Equal(drafts, f.drafts) && time.Since(f.told) < keepAlive {
		return err
	}
	if _, _, err := f.console.identify(f.Request); err != nil {
		return err
	}
	f.version, f.drafts, f.told = now, drafts, time.Now()
	shown := make([]map[string]string, len(drafts))
	for i, d := range drafts {
		shown[i] = map[string]string{"thread": d.ThreadID, "text": record.Printable(record.Tail(d.Text, maxDraft))}
	}
	data, err := json.Marshal(map[string]any{"version": now, "drafts": shown})
	if err != nil {
		return err
	}
	control := http.NewResponseController(f.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	fmt.Fprintf(f.w, "retry: 1000\ndata: %s\n\n", data)
	return control.Flush()
}
