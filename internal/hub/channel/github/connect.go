package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/connect"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/lazy"
)

// A Setup is one run of `earshot github connect`.
type Setup struct {
	// Repo is "OWNER/REPO" or its URL. Token, a reference, and APIURL may be empty.
	Repo, Token, APIURL string
}

// Connect implements [connect.Setup].
func (s Setup) Connect(ctx context.Context, d connect.Dialog, schema config.Schema, cfg *config.Config,
	resolve channel.Resolver) (changed bool, err error) {
	repo := strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(s.Repo, "https://github.com/"), "/"), ".git")
	if !isRepo(repo) {
		return false, errors.New("name the repository as OWNER/REPO, such as acme/app")
	}
	configured := config.SectionOf[Config](cfg)
	section, err := s.sectionToTry(schema, configured)
	if err != nil {
		return false, err
	}
	// Before the first connection, a check is of what connecting would write.
	if !d.CheckOnly || !configured.canPost() {
		section.Repos = []string{repo}
	}
	c, err := New(section, nil, resolve)
	if err != nil {
		return false, err
	}
	report, err := c.Check(ctx, repo)
	if err != nil {
		return false, err
	}
	d.Say("Reached %s as %s. Its default branch is %s.", report.Repo, cmp.Or(report.Login, "an unnamed account"), report.DefaultBranch)
	if err := d.Report(channel.Finding{Faults: report.Missing, Doubts: report.Wanted}); err != nil {
		return false, err
	}
	if d.CheckOnly {
		if len(report.Wanted) == 0 {
			d.Say("The token has every permission that Earshot needs.")
		} else {
			d.Say("Earshot can work with this token, within the limits above.")
		}
		return false, nil
	}
	chosen, err := c.choosePeople(ctx, d, cfg, report)
	if err != nil {
		return false, err
	}
	if changed, err = section.save(schema, cfg.Path, report.Repo, chosen); err != nil {
		return false, err
	}
	d.Confirm(cfg, changed, chosen)
	if len(chosen)+len(cfg.TrustedOn(Source)) == 0 {
		d.Say("Nobody counts yet, so Earshot will answer nobody there. Run this again with --trust and your login.")
	} else if changed {
		d.Say(`With Earshot running in a clone of it, comment "@%s hello" on an issue.`, c.config.Mention)
	}
	return changed, nil
}

// sectionToTry fills in what the configured section lacks. What it has is never
// replaced, or a token could be sent to another host than its own.
func (s Setup) sectionToTry(schema config.Schema, section Config) (Config, error) {
	otherToken, otherURL := s.Token != "" && connect.Reference(s.Token) != section.Token, s.APIURL != "" && s.APIURL != section.APIURL
	if section.canPost() && (otherToken || otherURL) || section.APIURL != "" && otherURL {
		return section, errors.New("the configuration has another token or api_url under [github]; change it there, and leave the flag out")
	}
	if section.canPost() {
		return section, nil
	}
	section.Token, section.APIURL = connect.Reference(s.Token, "GITHUB_TOKEN", "GH_TOKEN"), cmp.Or(s.APIURL, section.APIURL)
	if section.Token == "" {
		return section, errors.New("there is no token; set GITHUB_TOKEN, or name one with --token, " +
			"such as vault:GITHUB_TOKEN (docs/github.md lists its permissions)")
	}
	_, err := schema.Parse("the flags", fmt.Appendf(nil, "[github]\ntoken = %q\napi_url = %q", section.Token, section.APIURL))
	return section, err
}

var loginName = lazy.Regexp(`^[A-Za-z0-9][\w-]{0,99}(\[bot\])?$`)

func (c *Channel) choosePeople(ctx context.Context, d connect.Dialog, cfg *config.Config, report Report) ([]connect.Choice, error) {
	offer := connect.Offer{
		Source: Source, Who: "the people who can push to " + report.Repo, AsHandle: loginName().FindString, Counting: cfg.TrustedOn(Source),
	}
	offer.Candidates, offer.Unlisted = c.collaborators(ctx, report.Repo)
	// A personal token is the user's own, and somebody has to count.
	self := len(offer.Counting) == 0 && c.config.AppID == 0 && !slices.Contains(d.Trust, "none")
	if self {
		d.Say("The token is %s's, who will count.", report.Login)
		offer.Counting = []string{report.Login}
	}
	chosen, err := d.Choose(cfg, offer)
	if self && !slices.ContainsFunc(chosen, func(c connect.Choice) bool { return strings.EqualFold(c.Handle, report.Login) }) {
		chosen = slices.Insert(chosen, 0, connect.Choice{Candidate: connect.Candidate{Handle: report.Login}})
	}
	return chosen, cmp.Or(ctx.Err(), err)
}

// collaborators sets aside the bots, and those who cannot push.
func (c *Channel) collaborators(ctx context.Context, repo string) (all []connect.Candidate, err error) {
	type collaborator struct {
		user
		Permissions struct{ Push bool }
	}
	found, err := list[collaborator](ctx, c, repo, "/collaborators?per_page=100")
	if forge.IsPermanent(err) {
		return nil, fmt.Errorf(`%w (a classic token needs the scope "read:org" for this); name people with --trust`, err)
	} else if err != nil {
		return nil, err
	}
	for _, each := range found {
		if loginName().MatchString(each.Login) {
			all = append(all, connect.Candidate{Handle: each.Login, Aside: each.bot() || !each.Permissions.Push})
		}
	}
	return all, nil
}

// save adds to the file what it lacks of the section, and the repository and the people.
func (cfg Config) save(schema config.Schema, path, repo string, chosen []connect.Choice) (changed bool, err error) {
	return schema.Edit(path, func(before *config.Config, e *config.Editor) error {
		has, table := config.SectionOf[Config](before), []string{Source}
		if !has.canPost() {
			e.Set(table, "token", cfg.Token)
		}
		if has.APIURL == "" && cfg.APIURL != "" {
			e.Set(table, "api_url", cfg.APIURL)
		}
		e.Add(table, "repos", repo)
		connect.Write(e, Source, chosen)
		return nil
	})
}
