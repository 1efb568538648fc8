package codehost

import (
	"context"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/locate"
	"earshot/internal/record"
)

type listArgs struct {
	What     string `json:"what" enum:"pulls issues all labels"`
	Repo     string `json:"repo,omitempty" doc:"owner/repo. Default: yours, or else all that are set up."`
	Label    string `json:"label,omitempty" doc:"Only those with this label."`
	Assignee string `json:"assignee,omitempty" doc:"Only those assigned to this name or login, or to \"me\", the person who asks."`
	outsideArg
}

// maxRepos bounds the repositories that are listed when none is named.
const maxRepos = 10

func (a *asker) listOpen(ctx context.Context, args listArgs) (agent.Result, error) {
	what := strings.ToLower(args.What)
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(what, word) })
	}
	var sorts []channel.Sort
	if has("all", "both", "pull", "pr", "merge", "mr") {
		sorts = append(sorts, channel.SortPull)
	}
	if has("all", "both", "issue") {
		sorts = append(sorts, channel.SortIssue)
	}
	if len(sorts) == 0 && !has("label") {
		return agent.Result{}, record.Invalid("%q cannot be listed; use pulls, issues, all or labels", record.Line(what, 40))
	}
	repos, err := a.repos(ctx, args.Repo)
	if err != nil {
		return agent.Result{}, err
	}
	p := &page{open: args.Outside}
	for i, repo := range repos {
		if i >= maxRepos {
			p.line(`%s is not listed; name it as "repo".`, a.hosts.Label(repo))
			continue
		}
		err := a.listRepo(ctx, p, repo, sorts, args)
		if len(repos) > 1 && record.Refused(err) {
			p.line("%s could not be listed: %v", a.hosts.Label(repo), err)
		} else if err != nil {
			return agent.Result{}, err
		}
	}
	return a.show(ctx, p)
}

// repos returns the repository with a name, or else the asker's, or else all that could be meant.
func (a *asker) repos(ctx context.Context, name string) ([]locate.Repo, error) {
	r, q := a.DB.Read(ctx), a.query(strings.TrimSpace(name))
	if q.Name == "" && q.Repo == "" {
		if usual, err := a.hosts.Usual(r, a.workspace); len(usual) > 0 || err != nil {
			return usual, err
		}
	}
	repo, err := a.hosts.Repo(r, q)
	return []locate.Repo{repo}, err
}

func (a *asker) listRepo(ctx context.Context, p *page, repo locate.Repo, sorts []channel.Sort, args listArgs) error {
	if len(sorts) == 0 {
		labels, err := a.labelsOf(ctx, repo)
		if err != nil {
			return err
		}
		p.line("Labels of %s: %d", a.hosts.Label(repo), len(labels))
		for _, label := range labels {
			p.line("- %s", record.Line(words(repo.Host, strings.TrimSuffix(label.Name+": "+label.Description, ": ")), 200))
		}
	}
	for _, sort := range sorts {
		if err := a.listItems(ctx, p, repo, sort, args); err != nil {
			return err
		}
	}
	return nil
}

func (a *asker) listItems(ctx context.Context, p *page, repo locate.Repo, sort channel.Sort, args listArgs) error {
	r := a.DB.Read(ctx)
	assignees, err := a.logins(r, repo.Host, []string{args.Assignee})
	if err != nil {
		return err
	}
	items, partial, err := askSome(ctx, a, func(ctx context.Context) ([]channel.Item, error) {
		return api(repo.Host).ListOpen(ctx, repo.Name, sort)
	})
	if err != nil {
		return err
	}
	listed := len(items)
	filter := channel.Change{AddLabels: tidy([]string{args.Label}), Assign: assignees}
	items = slices.DeleteFunc(items, func(item channel.Item) bool { return !filter.Still(item).IsEmpty() })
	if p.line("Open %ss in %s: %d", sort, a.hosts.Label(repo), len(items)); partial || listed >= channel.MaxListed {
		p.line("(Only the newest %d were looked at.)", listed)
	}
	for _, item := range items {
		t := target{repo.Host, item}
		v, err := itemsVoice(r, t)
		if err != nil {
			return err
		}
		if who, shown := p.admit(v, false); shown {
			p.line("- %s %q from %s: %s", t.Name, title(t), who, facts(t))
		} else {
			p.line("- %s from %s: %s", t.Name, who, facts(t))
		}
	}
	return nil
}
