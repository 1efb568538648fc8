package codehost

import (
	"context"
	"errors"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// maxNames bounds the labels, or the people, in one list.
const maxNames = 20

// tidy drops the blank names and the repeated ones.
func tidy(names []string) (kept []string) {
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" && !record.HasName(kept, name) && len(kept) <= maxNames {
			kept = append(kept, name)
		}
	}
	return kept
}

func checkCount(names []string) error {
	if len(names) > maxNames {
		return record.Invalid("at most %d labels or people can be named at once", maxNames)
	}
	return nil
}

func (a *asker) labelsOf(ctx context.Context, repo locate.Repo) ([]channel.Label, error) {
	return ask(ctx, a, func(ctx context.Context) ([]channel.Label, error) { return api(repo.Host).Labels(ctx, repo.Name) })
}

// labels returns labels as the repository spells them. A host would make a new one of any slip.
func (a *asker) labels(ctx context.Context, repo locate.Repo, wanted []string) ([]string, error) {
	if wanted = tidy(wanted); len(wanted) == 0 {
		return nil, nil
	}
	if err := checkCount(wanted); err != nil {
		return nil, err
	}
	labels, err := a.labelsOf(ctx, repo)
	if errors.As(err, new(hostRefusal)) {
		return wanted, nil // A token that may not list labels may set none, and the host's answer to that says more.
	} else if err != nil {
		return nil, err
	}
	var names []string
	for _, label := range labels {
		names = append(names, label.Name)
	}
	for i, name := range wanted {
		at := slices.IndexFunc(names, func(has string) bool { return strings.EqualFold(has, name) })
		if at < 0 {
			return nil, record.Invalid("nothing was done: %s has no label %q, and Earshot makes none. It has: %s",
				repo.Name, record.Line(name, 60), record.Line(redact(repo.Host, strings.Join(names, ", ")), 2000))
		}
		wanted[i] = names[at]
	}
	return wanted, nil
}

var aLogin = lazy.Regexp(`^\w[\w.-]{0,99}(\[bot\])?$`)

// logins turns names under [people] into logins on a host. "me" is the person who last wrote to the asker.
func (a *asker) logins(r store.Reader, h *locate.Host, names []string) (logins []string, err error) {
	names = tidy(names)
	for _, name := range names {
		if strings.EqualFold(strings.TrimPrefix(name, "@"), "me") {
			if name, err = a.lastToAsk(r, h); err != nil {
				return nil, err
			}
		}
		if name, err = a.login(h, name); err != nil {
			return nil, err
		}
		if !aLogin().MatchString(name) || redact(h, name) != name {
			return nil, record.Invalid("%q is neither a name under [people] nor a login; ask for the person's login", record.Line(name, 60))
		}
		logins = append(logins, name)
	}
	return tidy(logins), checkCount(names)
}

// login lets "@sam" be a login where the person called sam has none.
func (a *asker) login(h *locate.Host, name string) (string, error) {
	bare, isLogin := strings.CutPrefix(name, "@")
	for known, person := range a.Config.Now().People {
		switch login := strings.TrimPrefix(person.Handles[h.Source], "@"); {
		case !strings.EqualFold(known, bare):
		case login != "":
			return login, nil
		case !isLogin:
			return "", record.Invalid("%s has no %s login under [people]; ask for it, and give that as @login", known, h.Source)
		}
	}
	return bare, nil
}

// lastToAsk returns a name under [people], or else a login on the host.
func (a *asker) lastToAsk(r store.Reader, h *locate.Host) (string, error) {
	open, err := mailbox.Undecided(r, a.ID)
	if err != nil {
		return "", err
	}
	told, err := a.told(r)
	if err != nil {
		return "", err
	}
	if len(told) > 0 {
		name := told[0].Sender()
		if slices.ContainsFunc(open, func(e mailbox.Entry) bool { return isTold(e) && e.Sender() != name }) {
			return "", record.Invalid(`several people have just written, so "me" could be any of them; give the name of the one who asks`)
		}
		if _, listed := a.Config.Now().People[name]; listed || told[0].Source == h.Source {
			return name, nil
		}
	}
	return "", record.Invalid(`there is no telling who "me" is on %s; ask for their login`, h.Source)
}
