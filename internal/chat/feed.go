package chat

import (
	"context"
	"net/url"
	"slices"
	"time"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/record"
)

const (
	// recent is how many earlier Triggers are shown when the chat opens.
	recent = 12
	// panelPause is the least time between two readings of the panel.
	panelPause = 150 * time.Millisecond
	// maxJobsShown bounds the memory of which jobs have had their line.
	maxJobsShown = 10000
)

// findThread returns the chat's Thread, or the zero one until a message makes it.
func (c *Chat) findThread(ctx context.Context, status api.Status) (record.Thread, error) {
	id := c.Thread
	if id == client.GeneralThread {
		if id = status.Chat; id == "" {
			return record.Thread{}, nil
		}
	}
	if record.ThreadPrefix.Names(id) {
		return client.Get[record.Thread](ctx, c.Hub, "/threads/"+url.PathEscape(id))
	}
	all, err := client.All[record.Thread](ctx, c.Hub, "/threads")
	if i := slices.IndexFunc(all, c.isOwn); i >= 0 {
		return all[i], err
	}
	return record.Thread{}, err
}

func (c *Chat) isOwn(thread record.Thread) bool {
	if c.Thread == client.GeneralThread {
		return thread.Key == client.GeneralThread
	}
	return thread.Key == "topic:"+c.Thread
}

// follow shows the end of the Thread, and then everything new.
func (c *Chat) follow(ctx context.Context, thread record.Thread, after int64) error {
	if _, live := c.screen.(*terminal); live && thread.ID != "" {
		page, err := c.Hub.TriggersAfter(ctx, thread.ID, max(thread.Triggers-recent, 0))
		if err != nil {
			return err
		}
		for _, t := range page.Items {
			c.showTrigger(ctx, t)
		}
	}
	return c.Hub.Follow(ctx, after, func(event client.Event) {
		if event.Trigger != nil {
			c.showTrigger(ctx, *event.Trigger)
		} else if event.Job != nil {
			c.showJob(*event.Job)
		}
		c.refresh()
		if c.Seen != nil {
			c.Seen(event)
		}
	}, func(online bool) {
		c.offline.Store(!online)
		c.screen.show(panel{offline: !online, unsent: int(c.unsent.Load())})
		c.refresh()
	})
}

// own returns the chat's Thread and how far it has been printed.
func (c *Chat) own() (threadID string, shown int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.threadID, c.shown
}

func (c *Chat) showTrigger(ctx context.Context, t record.Trigger) {
	threadID, shown := c.own()
	if threadID == "" {
		// If this fails, the Thread's next Trigger asks again.
		if thread, err := client.Get[record.Thread](ctx, c.Hub, "/threads/"+t.ThreadID); err == nil && c.isOwn(thread) {
			threadID = thread.ID
		}
	}
	here := t.ThreadID == threadID
	if here && t.Seq <= shown || !here && t.Kind != record.KindReport && t.Kind != record.KindNotice {
		return
	}
	c.screen.print(func(s Style) string { return s.trigger(t, !here) })
	c.mu.Lock()
	defer c.mu.Unlock()
	if here {
		c.threadID, c.shown = threadID, t.Seq
	}
	if t.Kind == record.KindReport {
		c.reporter = t.Author
	}
}

// showJob gives each of the Thread's jobs one line when it is first heard of.
func (c *Chat) showJob(job record.Job) {
	if threadID, _ := c.own(); job.ThreadID != threadID || c.jobsShown[job.ID] {
		return
	}
	if len(c.jobsShown) == maxJobsShown {
		clear(c.jobsShown)
	}
	c.jobsShown[job.ID] = true
	c.screen.print(func(s Style) string {
		return s.cut(indent + s.paint(dim, record.Line("· "+job.ID+" $ "+job.Command, 160)))
	})
}

func (c *Chat) refresh() {
	select {
	case c.stale <- struct{}{}:
	default:
	}
}

func (c *Chat) readPanel(ctx context.Context) (b panel, err error) {
	if b.offline, b.unsent = c.offline.Load(), int(c.unsent.Load()); b.offline {
		return b, nil
	}
	if b.Status, err = c.Hub.Status(ctx); err != nil {
		return b, err
	}
	b.approvals, err = c.Hub.Approvals(ctx)
	return b, err
}

// keepPanel reads the panel after each event, and each second while work runs.
// An idle chat asks the hub nothing.
func (c *Chat) keepPanel(ctx context.Context) {
	for {
		b, err := c.readPanel(ctx)
		if err == nil {
			c.screen.show(b)
		}
		var tick <-chan time.Time
		if err != nil || b.moving() {
			tick = time.After(time.Second)
		}
		time.Sleep(panelPause)
		select {
		case <-ctx.Done():
			return
		case <-c.stale:
		case <-tick:
		}
	}
}
