package console

import (
	"earshot/internal/hub/schedule"
	"earshot/internal/hub/store"
	"earshot/internal/hub/watch"
)

// standing is what waits for an event or a time.
type standing struct {
	Watches   []watch.Watch
	Schedules []schedule.Schedule
}

func standingView(page standing) view {
	return view{Template: "standing", Title: "Watches and schedules", Section: "work", Page: page}
}

func standingPage(v *visit) (view, error) {
	watches, err := watch.All(v.r, v.viewer)
	if err != nil {
		return view{}, err
	}
	schedules, err := schedule.List(v.r, v.viewer, store.Span{Limit: store.MaxLimit})
	return standingView(standing{watches, schedules.Items}), err
}

func watchPage(v *visit, id string) (view, error) {
	w, err := watch.Get(v.r, id)
	return standingView(standing{Watches: []watch.Watch{w}}), err
}
