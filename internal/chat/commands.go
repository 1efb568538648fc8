package chat

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/hub/memory/recall"
	"earshot/internal/link"
	"earshot/internal/record"
)

const help = `/status          what runs, and what needs you
/stop [ID]       stop a Worker or a job, at once
/diff [ID]       show what a Worker changed
/apply [ID]      apply that to your files
/approve [ID]    let a held request through; for a host, you can add once, worker or always
/deny [ID]       refuse it
/recall ID       open any record; add the cursor for its next page
/attach PATH     send a file with your next message; with no PATH, take them off
/help            show this
/quit            leave

With no ID, /stop, /approve and /deny take the only one there is,
and /diff and /apply take the Worker that reported last.

Enter sends, and Ctrl-J or Alt-Enter starts a new line. Up and Down go
through what you typed, and Tab completes a command or an ID. Ctrl-C
clears the input or, if it is empty, leaves. Drag a picture into the
line to send it.`

var commandNames = []string{"/apply", "/approve", "/attach", "/deny", "/diff", "/help", "/quit", "/recall", "/status", "/stop"}

// looksLikeCommand is false for a line that starts with a path, or has several lines.
func looksLikeCommand(line string) bool {
	return strings.HasPrefix(line, "/") && !strings.ContainsAny(strings.Fields(line)[0][1:], "/.") &&
		!strings.Contains(strings.TrimSpace(line), "\n")
}

// parseCommand knows the built-in ones. Those of the workspace are sent as messages.
func parseCommand(line string) (name string, args []string, ok bool) {
	if _, attaches := cutAttach(line); attaches {
		return "", nil, false
	}
	words := strings.Fields(line)
	if !looksLikeCommand(line) || !isBuiltIn(words[0]) {
		return "", nil, false
	}
	return words[0], words[1:], true
}

// command goes straight to the API, so none waits for a model.
func (c *Chat) command(ctx context.Context, name string, args []string) (leave bool) {
	if name == "/quit" || name == "/exit" {
		return true
	}
	c.screen.print(func(s Style) string {
		return "\n" + s.paint(bold+";"+cyan, record.Line(name+" "+strings.Join(args, " "), 200))
	})
	id, extra := "", ""
	if len(args) > 0 {
		id, extra = args[0], strings.Join(args[1:], " ")
	}
	var err error
	switch {
	case name == "/help":
		err = c.help(ctx)
	case name == "/status":
		err = c.status(ctx)
	case name == "/recall":
		err = c.recall(ctx, id, extra)
	case name == "/stop" && extra == "":
		err = c.stop(ctx, id)
	case name == "/approve" || name == "/deny" && extra == "":
		err = c.answerApproval(ctx, name, id, extra)
	case (name == "/diff" || name == "/apply") && extra == "":
		err = c.patch(ctx, name, id)
	default:
		err = errNoCommand
	}
	if err != nil && ctx.Err() == nil {
		c.showError(err)
	}
	return false
}

func (c *Chat) answer(text string) {
	c.screen.print(func(Style) string { return indented(strings.Join(linesOf(text), "\n")) })
}

func indented(text string) string { return indent + strings.ReplaceAll(text, "\n", "\n"+indent) }

func (c *Chat) status(ctx context.Context) error {
	overview, err := c.Hub.Overview(ctx)
	if err != nil {
		return err
	}
	c.screen.print(func(s Style) string { return s.Overview(overview) })
	return nil
}

// only returns the one candidate, and never guesses among several.
func only(ids []string, none string) (string, error) {
	switch len(ids) {
	case 0:
		return "", errors.New(none)
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("say which: %s", strings.Join(ids, ", "))
}

func (c *Chat) stop(ctx context.Context, id string) error {
	if id == "" {
		status, err := c.Hub.Status(ctx)
		if err != nil {
			return err
		}
		var ids []string
		for _, w := range status.Workers {
			ids = append(ids, w.ID)
		}
		for _, job := range status.Jobs {
			if job.WorkerID == "" {
				ids = append(ids, job.ID)
			}
		}
		if id, err = only(ids, "nothing is running"); err != nil {
			return err
		}
	}
	outcome, err := c.Hub.Stop(ctx, id)
	if err != nil {
		return err
	}
	c.answer(outcome)
	return nil
}

// answerApproval approves or denies. With no ID it takes only one that is on the screen,
// so that a request that came a moment ago is not approved unseen.
func (c *Chat) answerApproval(ctx context.Context, name, id, scope string) (err error) {
	if id == "" {
		if id, err = only(c.screen.approvals(), "no approval is shown; /status lists them, with their IDs"); err != nil {
			return err
		}
	}
	if err := record.ApprovalPrefix.Require(name, id); err != nil {
		return err
	}
	body := api.Consent{Scope: link.Scope(scope)}
	if _, err := client.Post[struct{}](ctx, c.Hub, "/approvals/"+url.PathEscape(id)+name, body); err != nil {
		return err
	}
	c.answer(map[string]string{"/approve": "Approved ", "/deny": "Denied "}[name] + id + ".")
	c.refresh()
	return nil
}

func (c *Chat) patch(ctx context.Context, name, id string) error {
	if id == "" {
		c.mu.Lock()
		id = c.reporter
		c.mu.Unlock()
	}
	if id == "" {
		return fmt.Errorf("no Worker has reported here yet; name one, as in %s wkr_…", name)
	}
	if err := record.WorkerPrefix.Require(name, id); err != nil {
		return err
	}
	fetch := c.Hub.Diff
	if name == "/apply" {
		fetch = func(ctx context.Context, id string) (link.Patch, error) { return c.Hub.Apply(ctx, id, api.Apply{}) }
	}
	switch patch, err := fetch(ctx, id); {
	case err != nil:
		return err
	case name == "/apply":
		c.answer(Applied(patch))
	default:
		c.screen.print(func(s Style) string { return indented(s.Diff(patch)) })
	}
	return nil
}

func (c *Chat) recall(ctx context.Context, id, cursor string) error {
	if id == "" {
		return errors.New("name what to recall, as in /recall trg_…")
	}
	page, err := client.Get[recall.Result](ctx, c.Hub, "/recall/"+url.PathEscape(id)+"?cursor="+url.QueryEscape(cursor))
	if err != nil {
		return err
	}
	c.answer(page.Text)
	var leads []string
	for _, lead := range page.Links {
		leads = append(leads, record.Line(lead.Relation+": "+lead.ID+" "+lead.Summary, 100))
	}
	if page.HasMore {
		leads = append(leads, "/recall "+id+" "+page.NextCursor+" has more.")
	}
	if len(leads) > 0 {
		c.tell(strings.Join(leads, "\n"))
	}
	return nil
}
