package router

import (
	"fmt"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// shareOut numbers the starts for one Trigger, if there are several. Words that they repeat are said once.
func shareOut(group []decision) error {
	var starts []*decision
	said := map[string]bool{}
	for i := range group {
		d := &group[i]
		if d.Action != "start" {
			continue
		}
		if starts = append(starts, d); said[d.Text] {
			d.Text = ""
		}
		said[d.Text] = true
	}
	if len(starts) > crew.MaxStarts {
		return record.Invalid("%d starts are over the limit of %d for one Trigger; give each Worker more of the work",
			len(starts), crew.MaxStarts)
	}
	for i, d := range starts {
		if len(starts) > 1 {
			d.share = fmt.Sprintf("%d of %d", i+1, len(starts))
		}
	}
	return nil
}

// standsApart reports whether a start makes a Worker even if its Thread has one. It does, unless it is for one more
// event of the same matter, such as a review's next comment or an alert's repeat: two Workers would only collide.
func standsApart(r store.Reader, t record.Trigger, d decision) (bool, error) {
	thread, err := store.Thread(r, t.ThreadID)
	if err != nil || thread.Owner == "" || d.share != "" || t.Kind == record.KindMessage && thread.Repo == "" {
		return true, err
	}
	seated, err := crew.Seated(r, thread)
	if err != nil || len(seated) != 1 {
		return true, err
	}
	owner := seated[0]
	elsewhere := d.Workspace != "" && !runners.PlaceOf(owner).IsNamed(d.Workspace)
	return elsewhere || d.Profile != "" && d.Profile != owner.Profile, nil
}
