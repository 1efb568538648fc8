package codehost

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// itemArg is the argument of a tool that acts on one item.
type itemArg struct {
	Item string `json:"item,omitempty" doc:"#12, PR 12, owner/repo#12, a URL or a thr_ ID. Default: the one that you are working on."`
}

// outsideArg is that of a tool that reads.
type outsideArg struct {
	Outside bool `json:"outside,omitempty" doc:"Show the words of people who are not trusted, too."`
}

type readArgs struct {
	itemArg
	Part string `json:"part,omitempty" enum:"overview comments checks diff" doc:"Default: overview, which has all but the diff."`
	Path string `json:"path,omitempty" doc:"For diff: one file or folder."`
	outsideArg
}

func (a *asker) readItem(ctx context.Context, args readArgs) (agent.Result, error) {
	part := cmp.Or(strings.ToLower(strings.TrimSpace(args.Part)), "overview")
	if !slices.Contains([]string{"overview", "all", "comments", "checks", "diff"}, part) {
		return agent.Result{}, record.Invalid("%q is no part; use overview, comments, checks or diff", record.Line(part, 40))
	}
	whole := part == "overview" || part == "all"
	t, err := a.find(ctx, args.Item, part == "checks" || part == "diff")
	if err != nil {
		return agent.Result{}, err
	}
	v, err := itemsVoice(a.DB.Read(ctx), t)
	if err != nil {
		return agent.Result{}, err
	}
	// Whoever asks for the diff asks for its author's words, and a marked Worker has nothing to lose by them.
	p := &page{open: args.Outside}
	who, shown := p.admit(v, part == "diff" || a.worker.Outside)
	p.line("%s, from %s: %s. %s", t, who, facts(t), t.URL)
	if shown {
		p.describe(t, whole)
	}
	if part == "diff" {
		err = a.diff(ctx, p, t, args.Path)
	}
	if t.Sort == channel.SortPull && (whole || part == "checks") {
		err = a.checks(ctx, p, t, shown)
	}
	if err == nil && (whole || part == "comments") {
		err = a.comments(ctx, p, t, shown)
	}
	if err != nil {
		return agent.Result{}, err
	}
	return a.show(ctx, p)
}

func (p *page) describe(t target, withBody bool) {
	p.line("Title: %q", title(t))
	if t.Sort == channel.SortPull {
		p.line("It merges %q at %s into %q.", record.Line(t.Branch, 200), t.Head, record.Line(t.Base, 200))
	}
	if body := words(t.host, t.Body); withBody && body != "" {
		p.line("%s", window.Quote(body))
	}
}

// checks names none unless the code is shown, as its author chooses their names.
func (a *asker) checks(ctx context.Context, p *page, t target, named bool) error {
	checks, err := a.checksOf(ctx, t)
	if record.Refused(err) {
		p.line("\nIts checks could not be read: %v", err)
		return nil
	} else if err != nil {
		return err
	}
	p.line("\nChecks on %.7s: %s", t.Head, checkCounts(checks))
	if !named {
		return nil
	}
	for _, state := range checkOrder {
		for _, check := range inState(checks, state) {
			if state != channel.CheckFailed {
				check.URL = ""
			}
			p.line("- %s: %s", state, record.Line(words(t.host, check.Name+" "+check.URL), 300))
		}
	}
	return nil
}

// comments puts each reply under what it answers. Paths are part of the code, and shown only with that.
func (a *asker) comments(ctx context.Context, p *page, t target, codeShown bool) error {
	comments, err := a.commentsOn(ctx, t)
	if record.Refused(err) {
		p.line("\nIts comments could not be read: %v", err)
		return nil
	} else if err != nil {
		return err
	}
	own, err := ownVoice(a.DB.Read(ctx), t)
	if err != nil {
		return err
	}
	p.line("\nComments: %d.", len(comments))
	for _, thread := range threaded(comments) {
		for i, c := range thread {
			v := personsVoice(t.host, c.Author)
			if c.Ours {
				v = own
			}
			// A marked Worker may have its own words, and those of whoever wrote what it has been shown.
			who, shown := p.admit(v, a.worker.Outside && (c.Ours || strings.EqualFold(c.Author, t.Author)))
			lead, place := "-", placeOf(t, c, codeShown)
			if i > 0 {
				lead, place = "  reply:", ""
			}
			p.line("%s %s %s%s, %s", lead, who, verb(c), place, window.Clock(c.Time))
			if body := words(t.host, c.Body); shown && body != "" {
				p.line("%s", window.Quote(body))
			}
		}
	}
	return nil
}

func verb(c channel.Comment) string { return cmp.Or(c.Verdict, "wrote") }

func threaded(comments []channel.Comment) (threads [][]channel.Comment) {
	index := map[string]int{}
	for _, c := range comments {
		if i, known := index[c.Thread]; known && c.Thread != "" {
			threads[i] = append(threads[i], c)
		} else {
			index[c.Thread], threads = len(threads), append(threads, []channel.Comment{c})
		}
	}
	return threads
}

func placeOf(t target, c channel.Comment, codeShown bool) (place string) {
	switch path := record.Line(words(t.host, c.Path), 200); {
	case path == "":
	case !codeShown:
		place = " on the code"
	case c.Line == 0:
		place = fmt.Sprintf(" on %q", path)
	default:
		place = fmt.Sprintf(" on %q, line %d", path, c.Line)
	}
	if c.Resolved {
		place += " (resolved)"
	}
	return place
}

// maxDiff bounds what is stored of one reading.
const maxDiff = 1 << 20

func (a *asker) diff(ctx context.Context, p *page, t target, path string) error {
	files, partial, err := a.diffAt(ctx, t, t.Head)
	if err != nil {
		return err
	}
	all := len(files)
	if path = strings.Trim(strings.TrimPrefix(path, "./"), "/"); path != "" && path != "." {
		files = slices.DeleteFunc(files, func(f channel.FileDiff) bool { return f.Path != path && !strings.HasPrefix(f.Path, path+"/") })
	}
	p.line("%d of %d changed files. Each line has its new number, or its old one if it was removed.", len(files), all)
	if partial {
		p.line("The host lists no more than these, so other files may have changed too.")
	}
	for _, f := range files {
		status := f.Status
		if f.OldPath != f.Path {
			status += fmt.Sprintf(" from %q", f.OldPath)
		}
		p.line("\n%q (%s)", f.Path, status)
		switch {
		case f.Patch == "":
			p.line("The host shows no lines of it.")
		case p.Len()+len(f.Patch) > maxDiff && len(files) > 1:
			p.line(`Left out for size; name it as "path".`)
		default:
			// A secret of several lines is hidden as one, so the numbers come first.
			p.WriteString(redact(t.host, numbered(record.Storable(f.Patch))))
		}
	}
	return nil
}

func (a *asker) diffAt(ctx context.Context, t target, commit string) (_ []channel.FileDiff, partial bool, _ error) {
	return askSome(ctx, a, func(ctx context.Context) ([]channel.FileDiff, error) { return api(t.host).Diff(ctx, t.Item, commit) })
}

func (a *asker) checksOf(ctx context.Context, t target) ([]channel.Check, error) {
	return ask(ctx, a, func(ctx context.Context) ([]channel.Check, error) { return api(t.host).Checks(ctx, t.Item) })
}

func (a *asker) commentsOn(ctx context.Context, t target) ([]channel.Comment, error) {
	return ask(ctx, a, func(ctx context.Context) ([]channel.Comment, error) { return api(t.host).Comments(ctx, t.Item) })
}
