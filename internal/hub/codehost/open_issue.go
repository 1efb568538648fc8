package codehost

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

type issueArgs struct {
	Title  string   `json:"title"`
	Body   string   `json:"body,omitempty" doc:"Markdown."`
	Labels []string `json:"labels,omitempty"`
	Assign []string `json:"assign,omitempty" doc:"Names or logins, or \"me\" for the person who asks."`
	Repo   string   `json:"repo,omitempty" doc:"owner/repo. Default: yours."`
}

// Both leave room, within any host's limit, for the marker and for defusing.
const (
	maxTitle = 200
	maxText  = 30000
)

func (a *asker) openIssue(ctx context.Context, args issueArgs) (agent.Result, error) {
	r := a.DB.Read(ctx)
	if strings.TrimSpace(args.Title) == "" || utf8.RuneCountInString(args.Title) > maxTitle || len(args.Body) > maxText {
		return agent.Result{}, record.Invalid("an issue takes a title of 1 to %d characters, and a body of up to %d bytes", maxTitle, maxText)
	}
	repo, err := a.hosts.Repo(r, a.query(args.Repo))
	if err != nil {
		return agent.Result{}, err
	}
	h, tracker := repo.Host, places.OfTracker(repo.Host.Source, repo.Name)
	issue := channel.NewIssue{Repo: repo.Name, Title: record.Line(redact(h, args.Title), maxTitle), Body: redact(h, args.Body)}
	// It goes by the words and not the call, so that a model which tries again after a time-out opens no second one.
	issue.ID = store.Fingerprint("issue", a.ID, h.Source, tracker.To.To, issue.Title, issue.Body)
	if issue.Asked, err = stepTime(r, a.call.Step); err != nil {
		return agent.Result{}, err
	}
	if issue.Labels, err = a.labels(ctx, repo, args.Labels); err != nil {
		return agent.Result{}, err
	}
	if issue.Assignees, err = a.logins(r, h, args.Assign); err != nil {
		return agent.Result{}, err
	}
	extras := channel.Change{AddLabels: issue.Labels, Assign: issue.Assignees}
	action := fmt.Sprintf("Open the issue %q in %s. %s\n%s", issue.Title, repo.Name, inWords(extras), issue.Body)
	if err := a.permitWords(ctx, tracker, "", action, false); err != nil {
		return agent.Result{}, err
	}
	item, err := ask(ctx, a, func(ctx context.Context) (channel.Item, error) { return api(h).OpenIssue(ctx, issue) })
	t := target{h, item}
	rest := passedOver(extras, t)
	if item.Number != 0 && record.Refused(err) {
		rest = " Its labels or assignees could not be set: " + err.Error()
	} else if err != nil {
		return agent.Result{}, err
	}
	return a.call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		kept, err := a.keep(tx, t, tracker.To, fmt.Sprintf("Opened %s: %s\n\n%s", t, issue.Title, issue.Body))
		if err != nil {
			return agent.Result{}, err
		}
		thread, err := store.Thread(tx, kept.ThreadID)
		if err != nil {
			return agent.Result{}, err
		}
		thread.Outside, thread.SecondHand = false, kept.SecondHand
		text := fmt.Sprintf("Opened %s (%s; %s): %s%s", t, thread.ID, facts(t), t.URL, rest)
		return agent.Result{Text: text}, store.UpdateThread(tx, thread)
	})
}

func stepTime(r store.Reader, step string) (time.Time, error) {
	millis, err := store.Value[int64](r, `SELECT created FROM steps WHERE id = $1`, step)
	return time.UnixMilli(millis), err
}
