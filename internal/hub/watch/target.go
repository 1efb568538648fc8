package watch

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// targetOf returns the target that is a Thread.
func targetOf(thread record.Thread) Target {
	if thread.Repo == "" {
		return Target{Topic: thread.ID}
	}
	target := Target{Repo: thread.Repo, source: runners.HostOf(thread).Name}
	switch item, ok := locate.ParseItem(thread.Key); {
	case ok && store.IsPullRef(thread.Ref):
		target.Number, target.Sort = item.Number, channel.SortPull
	case ok:
		target.Number, target.Sort = item.Number, cmp.Or(item.Sort, channel.SortIssue)
	case !thread.General:
		target.Topic = thread.ID
	}
	return target
}

// named returns as much of a target as the arguments say. With none, it is the issue or pull request where it was asked.
func (k *Keeper) named(r store.Reader, viewer store.Viewer, args arguments, asked record.Thread) (Target, error) {
	name, repo := strings.TrimSpace(args.Thread), strings.TrimSpace(args.Repo)
	if _, isItem := locate.ParseItem(repo); isItem && name == "" {
		name, repo = repo, ""
	}
	whole, isRepo := locate.ParseRepo(repo)
	if repo != "" && !isRepo {
		return Target{}, record.Invalid(`%q is no repository; write it as "owner/name"`, record.Line(repo, 60))
	}
	in := Target{Repo: whole.Repo, source: k.sourceAt(whole.Server)}
	if name == "" && repo == "" && !args.Repeat && targetOf(asked).Number > 0 {
		return targetOf(asked), nil
	} else if name == "" {
		return in, nil
	}
	item, isItem := locate.ParseItem(name)
	if record.ThreadPrefix.Names(name) {
		thread, err := store.Visible(r, viewer, record.ThreadPrefix, name, store.Thread)
		// Such a name is good before its Thread exists, and another repository may have been first to take it.
		item, isItem = locate.ParseItem(strings.Replace(strings.TrimPrefix(name, string(record.ThreadPrefix)), "_", " ", 1))
		elsewhere := repo != "" && !sameRepo(thread.Repo, in.Repo)
		switch {
		case err == nil && !elsewhere:
			return targetOf(thread), nil
		case err == nil && !isItem:
			return in, nil
		case !isItem || err != nil && !record.Refused(err):
			return in, err
		}
	}
	if isItem {
		in.Repo, in.source = cmp.Or(item.Repo, in.Repo), cmp.Or(k.sourceAt(item.Server), in.source)
		in.Number, in.Sort = item.Number, item.Sort
		return in, nil
	}
	if whole, isRepo = locate.ParseRepo(name); isRepo && strings.Contains(whole.Repo, "/") && (repo == "" || sameRepo(whole.Repo, in.Repo)) {
		return Target{Repo: whole.Repo, source: k.sourceAt(whole.Server)}, nil
	}
	return in, record.Invalid(`%q names nothing to watch; give "thread" a thr_ ID, "PR 12" or a URL. A branch goes in "branch"`,
		record.Line(name, 60))
}

// sourceAt returns the channel that a server's name stands for, or "".
func (k *Keeper) sourceAt(server string) string {
	for _, host := range k.Hosts() {
		if server != "" && strings.EqualFold(host.Server, server) {
			return host.Source
		}
	}
	for _, host := range k.Hearing() {
		if strings.Contains(strings.ToLower(server), host.Source) {
			return host.Source
		}
	}
	return ""
}

// sameRepo reports whether name, which may lack its owner, is that of a repository.
func sameRepo(repo, name string) bool {
	return strings.EqualFold(repo, name) || strings.EqualFold(path.Base(repo), name)
}

// repos are those that Earshot knows of, by how it does.
type repos struct {
	polled, heard []string
	// home has each workspace's first remote, and remotes all of them.
	home, remotes []string
}

func (k *Keeper) repos(r store.Reader) (known repos, err error) {
	for _, host := range k.Hearing() {
		known.polled = append(known.polled, host.Polled...)
	}
	all, err := runners.List(r)
	if err != nil {
		return known, err
	}
	for _, runner := range all {
		for _, workspace := range runner.Workspaces {
			known.home = append(known.home, workspace.Repos[:min(len(workspace.Repos), 1)]...)
			known.remotes = append(known.remotes, workspace.Repos...)
		}
	}
	known.heard, err = store.Column[string](r, `SELECT DISTINCT repo FROM threads
		WHERE repo <> '' AND private_to = '' AND last_seq > 0 LIMIT 500`)
	return known, err
}

// choose returns the one repository that a name means, or that no name does. It is "" if Earshot knows of none yet.
func (known repos) choose(name string) (string, error) {
	lists := [][]string{known.polled, known.home, known.heard}
	if name != "" {
		lists = [][]string{slices.Concat(known.polled, known.remotes, known.heard)}
	}
	for _, list := range lists {
		var fit []string
		for _, repo := range list {
			if (name == "" || sameRepo(repo, name)) && !record.HasName(fit, repo) {
				fit = append(fit, repo)
			}
		}
		if len(fit) > 1 {
			return "", record.Invalid(`give "repo", and ask which is meant if you cannot tell: %s`, record.Line(strings.Join(fit, ", "), 400))
		} else if len(fit) == 1 {
			return fit[0], nil
		}
	}
	if name != "" && !strings.Contains(name, "/") {
		return "", record.Invalid(`Earshot knows no repository %q; write it as "owner/name"`, name)
	}
	return name, nil
}

// aim settles a watch's target and kinds, and refuses one that could never fire. It returns a doubt that the asker should hear.
func (k *Keeper) aim(r store.Reader, w *Watch, asked record.Thread) (doubt string, _ error) {
	if w.Repo == "" && w.Topic != "" {
		return "", w.keepKinds(having(ofAnyThread), `that is no issue or pull request; give "repo", or name one in "thread"`)
	}
	if err := w.keepKinds(func(name record.Kind) bool { return name != webhook }, `give "thread" the ID of the hook's Thread`); err != nil {
		return "", err
	}
	known, err := k.repos(r)
	if err != nil {
		return "", err
	}
	if w.Repo, err = known.choose(cmp.Or(w.Repo, asked.Repo)); err != nil {
		return "", err
	}
	if i := slices.Index(w.Kinds, "push"); i >= 0 && w.Sort == channel.SortPull && w.Branch == "" {
		w.Kinds[i] = "pr_pushed"
	}
	// "Every new issue" is often asked on one.
	anyNew := w.Repeat || w.Number == targetOf(asked).Number
	if !slices.ContainsFunc(w.Kinds, func(name record.Kind) bool { return !is(name, ofRepo) && (!anyNew || !opens(name)) }) {
		w.Number, w.Sort, w.Topic = 0, "", ""
	}
	return k.checkHeard(w, known)
}

// keepKinds drops the kinds that cannot fire, and refuses a watch that is left with none.
func (w *Watch) keepKinds(can func(record.Kind) bool, why string) error {
	kept := slices.DeleteFunc(slices.Clone(w.Kinds), func(name record.Kind) bool { return !can(name) })
	if len(kept) == 0 {
		return record.Invalid("not set, as it could never fire on %s: %s", w.subject(), why)
	}
	w.Kinds = kept
	return nil
}

func (k *Keeper) checkHeard(w *Watch, known repos) (doubt string, _ error) {
	hooked := slices.ContainsFunc(k.Hearing(), func(h channel.Hearing) bool { return h.Webhook && (w.source == "" || w.source == h.Source) })
	const remedy = "Tell the asker; its owner can add it to `repos` in the configuration, or give it a webhook"
	switch polled, heard := record.HasName(known.polled, w.Repo), record.HasName(known.heard, w.Repo); {
	case polled && !hooked:
		return "", w.keepKinds(func(name record.Kind) bool { return !is(name, hookOnly) }, "only a webhook reports that, and none is set up")
	case polled || hooked && heard:
		return "", nil
	case !hooked || len(known.polled) > 0 && !record.HasName(known.remotes, w.Repo):
		return "", record.Conflict("not set: Earshot hears no events of %s. %s", cmp.Or(w.Repo, "any repository"), remedy)
	}
	return "No event has come from there yet, so it fires only if a webhook there reaches Earshot.", nil
}

// narrow keeps the kinds that fit what is now known of the target, and its filters.
func (w *Watch) narrow() error {
	if w.Number > 0 && w.Sort != "" {
		fits := func(name record.Kind) bool { return cmp.Or(sortOf(name), w.Sort) == w.Sort }
		if err := w.keepKinds(fits, "that does not happen to this "+string(w.Sort)); err != nil {
			return err
		}
	}
	if w.Label != "" && !slices.ContainsFunc(w.Kinds, ofLabel) {
		return record.Invalid(`"label" goes with the kinds issue_labeled and pr_labeled; use those, or leave it out`)
	}
	return nil
}
