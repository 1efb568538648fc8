package recall

import (
	"fmt"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/store"
	"earshot/internal/hub/watch"
)

var watchEdges = []edge{
	{"asked_in", `SELECT origin FROM subscriptions WHERE id = $1`},
	{"worker", `SELECT worker_id FROM subscriptions WHERE id = $1`},
	{string(store.FiredFor), `SELECT to_id FROM links WHERE from_id = $1 AND relation = 'fired_for' ORDER BY seq DESC LIMIT 50`},
}

func openWatch(r store.Reader, id string) (document, error) {
	w, err := watch.Get(r, id)
	heading := fmt.Sprintf("%s watch, %s, for %s in %s, until %s", id, w.State, w.Author, w.ThreadID, window.Clock(w.Expires))
	text := fmt.Sprintf("For: %s\nThen %s\nTimes fired: %d", w.Awaits(), w.Does(), w.Fired)
	return document{heading: heading, outside: w.SecondHand, content: content{text: text}}, err
}

func watchSummary(r store.Reader, id string) (string, error) {
	w, err := watch.Get(r, id)
	return fmt.Sprintf("watch, %s, %s", w.State, w.Line()), err
}
